//! Every method of the builder, on the backend under test: its effect is observed, or the start is
//! refused by name.

mod alone;
mod together;

use std::collections::BTreeSet;
use std::fs;

use rightsize::Error;

use crate::support::workspace_root;

/// They read a builder, make one or start one.
const NO_SETTINGS: [&str; 19] = [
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
];

fn refuses(error: &Error, method: &str) -> bool {
    matches!(error, Error::Unsupported { .. } | Error::IsolationRequired { .. })
        && error.to_string().contains(&format!("`{method}`"))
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
