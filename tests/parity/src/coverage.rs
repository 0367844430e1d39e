//! The share of the references' builder options that we have, by name or by alias.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use crate::side::{self, Library};
use crate::signatures::{self, Options};
use crate::{run, workspace_root};

const OUR_BUILDERS: &[&str] = &["ContainerBuilder", "Image"];

const THEIR_BUILDERS: [(Library, &[&str]); 2] = [
    (Library::Rightsize, &["Container"]),
    (
        Library::Testcontainers,
        &["ImageExt", "GenericImage", "GenericBuildableImage", "BuildImageOptions"],
    ),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Coverage {
    pub(crate) score: f64,
    /// How many options that is over. The names that one method of ours covers are one option.
    pub(crate) distinct: usize,
    /// Whether every source was read. If not, the score means nothing, and is 0.
    pub(crate) complete: bool,
    pub(crate) problems: Vec<String>,
    pub(crate) options: BTreeMap<String, Entry>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) references: BTreeSet<Library>,
    /// Our method, if we have one.
    pub(crate) covered_by: Option<String>,
}

pub(crate) fn measure() -> Coverage {
    let ours = signatures::read(&workspace_root().join("rightsize/src"), OUR_BUILDERS);
    let theirs = THEIR_BUILDERS.map(|(library, builders)| {
        (library, source_of(library).and_then(|source| signatures::read(&source, builders)))
    });
    Coverage::of(ours, theirs.into())
}

fn source_of(library: Library) -> Result<PathBuf> {
    let metadata = run::output(side::cargo().args(["metadata", "--locked", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let is_it =
        |package: &&Value| package["name"] == library.name() && !package["source"].is_null();
    let package = metadata["packages"].as_array().into_iter().flatten().find(is_it);
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    let manifest = manifest.with_context(|| format!("no side depends on `{}`", library.name()))?;
    Ok(Path::new(manifest).with_file_name("src"))
}

impl Coverage {
    fn of(ours: Result<Options>, theirs: Vec<(Library, Result<Options>)>) -> Self {
        let mut problems = Vec::new();
        let mut or_note = |options: Result<Options>| {
            options.inspect_err(|error| problems.push(format!("{error:#}"))).unwrap_or_default()
        };
        let ours = or_note(ours);
        let theirs: Vec<_> = theirs.into_iter().map(|(by, it)| (by, or_note(it))).collect();
        let exists = |name: &str| theirs.iter().any(|(_, options)| options.contains_key(name));
        // `with_labels` is `with_label` again.
        let canonical = |name: &str| {
            name.strip_suffix('s').filter(|singular| exists(singular)).unwrap_or(name).to_owned()
        };
        let mut options: BTreeMap<String, Entry> = BTreeMap::new();
        for (library, names) in &theirs {
            for name in names.keys() {
                options.entry(canonical(name)).or_default().references.insert(*library);
            }
        }
        for (method, aliases) in &ours {
            // Our plural of their singular may well be something else.
            for name in aliases.iter().chain([method]).filter(|name| exists(name)) {
                if let Some(entry) = options.get_mut(&canonical(name)) {
                    entry.covered_by = Some(method.clone());
                }
            }
        }
        let methods = options.values().map(|entry| entry.covered_by.as_ref());
        let covered = methods.clone().flatten().collect::<BTreeSet<_>>().len();
        let distinct = covered + methods.filter(Option::is_none).count();
        let complete = problems.is_empty();
        let score = if complete { covered as f64 / distinct as f64 } else { 0.0 };
        Self { score, distinct, complete, problems, options }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    /// From `name` or `name=alias`.
    fn options(entries: &[&str]) -> Result<Options> {
        let entry = |entry: &&str| {
            let mut words = entry.split('=').map(str::to_owned);
            (words.next().unwrap(), words.collect())
        };
        Ok(entries.iter().map(entry).collect())
    }

    #[test]
    fn each_option_counts_once_and_an_alias_covers_it() {
        let coverage = Coverage::of(
            options(&["with_command=with_cmd", "with_port", "with_only_ours"]),
            vec![
                (Library::Rightsize, options(&["with_ports", "with_network"])),
                (Library::Testcontainers, options(&["with_port", "with_network", "with_cmd", "x"])),
            ],
        );
        assert_eq!((coverage.options.len(), coverage.score, coverage.complete), (4, 0.5, true));
        assert_eq!(coverage.options["with_cmd"].covered_by.as_deref(), Some("with_command"));
        assert_eq!(coverage.options["with_port"].references.len(), 2);
    }

    #[test]
    fn two_names_for_one_option_count_once_and_our_plural_covers_nothing() {
        let coverage = Coverage::of(
            options(&["with_env=with_env_var", "with_mapped_ports"]),
            vec![
                (Library::Rightsize, options(&["with_env"])),
                (Library::Testcontainers, options(&["with_env_var", "with_mapped_port"])),
            ],
        );
        assert_eq!((coverage.distinct, coverage.score), (2, 0.5));
    }

    #[test]
    fn a_source_that_was_not_read_cannot_raise_the_score() {
        let theirs = vec![
            (Library::Rightsize, options(&["a"])),
            (Library::Testcontainers, Err(anyhow!("gone"))),
        ];
        let coverage = Coverage::of(options(&["a"]), theirs);
        assert_eq!((coverage.score, coverage.complete), (0.0, false));
        assert_eq!(coverage.problems, ["gone"]);
    }
}
