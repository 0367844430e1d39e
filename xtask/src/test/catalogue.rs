//! Every test of the workspace's test binaries, and the choosing of some of them.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell;
use crate::workspace::{Binary, Workspace};

/// These are ignored so that a plain `cargo test` touches no cluster. Other ignored tests are
/// programs for tests to run.
const NEEDS_THE_CLUSTER: &str = "kubernetes::";
const PROGRAM_FOR_THE_CLUSTER: &str = "kubernetes::sharing::client";

#[derive(PartialEq)]
pub(super) struct Test {
    pub(super) binary: String,
    /// As its binary knows it.
    pub(super) name: String,
}

/// Tests by the start of their [paths](Test::path).
pub(super) type Prefixes = &'static [&'static str];

impl Test {
    /// The name of an integration test, or `binary::name` for another.
    pub(super) fn path(&self) -> String {
        match &*self.binary {
            "integration" => self.name.clone(),
            binary => format!("{binary}::{}", self.name),
        }
    }

    pub(super) fn is_in(&self, prefixes: &[&str]) -> bool {
        let path = self.path();
        prefixes.iter().any(|prefix| path.starts_with(prefix))
    }
}

pub(super) fn read(workspace: &Workspace) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    for binary in &workspace.test_binaries {
        let ignored = list(binary, &["--ignored"])?;
        let is_test = |name: &String| {
            !ignored.contains(name)
                || name.starts_with(NEEDS_THE_CLUSTER) && name != PROGRAM_FOR_THE_CLUSTER
        };
        let names = list(binary, &[])?.into_iter().filter(is_test);
        tests.extend(names.map(|name| Test { binary: binary.name.clone(), name }));
    }
    Ok(tests)
}

fn list(binary: &Binary, options: &[&str]) -> Result<Vec<String>> {
    let listing =
        shell::output(Command::new(&binary.path).args(["--list", "--format=terse"]).args(options))?;
    Ok(listing.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect())
}

/// A test that is renamed must not drop out of a pass unnoticed.
pub(super) fn ensure_each_matches(tests: &[Test], prefixes: &[&str]) -> Result<()> {
    for &prefix in prefixes {
        let hint = "hint: correct it in `xtask/src/test/passes.rs`";
        ensure!(
            tests.iter().any(|test| test.is_in(&[prefix])),
            "no test begins `{prefix}`\n{hint}"
        );
    }
    Ok(())
}
