//! Every method of the builder, on the backend under test: its effect is observed, or the start is
//! refused by name.

mod alone;
mod together;

use std::collections::BTreeSet;
use std::fs;

use rightsize::Error;

use crate::support::workspace_root;

/// They read a builder, make one or start one.
const NO_SETTINGS: [&str; 20] = [
    "builder",
    "builder_from",
    "for_module",
    "module_mut",
    "reuse_hash",
    "prepare",
    "start",
    "env",
    "image",
    "image_command",
    "image_env",
    "image_healthcheck",
    "image_ports",
    "waits",
    "file_content",
    "command",
    "entrypoint",
    "has_keyed_seed",
    "asks_for_reuse",
    // Only a failed test shows its effect, as in `runs::application`.
    "with_report_start",
];

fn refuses(error: &Error, method: &str) -> bool {
    matches!(error, Error::Unsupported { .. } | Error::IsolationRequired { .. })
        && error.to_string().contains(&format!("`{method}`"))
}

#[test]
fn every_variable_in_the_manual_has_its_spelling_checked() {
    let read = |path| fs::read_to_string(workspace_root().join(path)).unwrap();
    let mut documented = BTreeSet::new();
    for (page, prefix) in [
        ("docs/reference/settings.md", ""),
        ("docs/backends/microsandbox.md", ""),
        ("docs/backends/kubernetes.md", "RIGHTSIZE_KUBERNETES_"),
    ] {
        let page = read(page);
        let rows = page.lines().filter_map(|row| row.strip_prefix("| `")?.split(['`', '=']).next());
        let variables = rows.filter(|name| *name == name.to_uppercase());
        documented.extend(variables.map(|name| format!("{prefix}{name}")));
    }
    documented.retain(|name| name.starts_with("RIGHTSIZE_"));
    let source = read("rightsize/src/host/misspelling.rs");
    let checked =
        source.lines().filter_map(|line| line.strip_prefix("    \"")?.strip_suffix("\","));
    assert_eq!(checked.map(String::from).collect::<BTreeSet<_>>(), documented);
}

#[test]
fn every_method_has_a_row() {
    let files = fs::read_dir(workspace_root().join("rightsize/src/builder")).unwrap();
    let source: String =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let methods: BTreeSet<_> = (source.lines().map(str::trim))
        .filter_map(|line| line.strip_prefix("pub fn ").or(line.strip_prefix("pub async fn ")))
        .map(|signature| signature.split(['(', '<']).next().unwrap())
        .collect();
    let rows = together::ROWS.iter().map(|row| row.0).chain(alone::ROWS.iter().map(|row| row.0));
    assert_eq!(rows.chain(NO_SETTINGS).collect::<BTreeSet<_>>(), methods);
}
