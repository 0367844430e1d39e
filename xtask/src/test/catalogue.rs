//! Every test of the workspace's test binaries, and the choosing of some of them.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell;
use crate::workspace::Workspace;

/// Programs that other tests run. Any other test runs in its passes, even if it is `#[ignore]`d.
const PROGRAMS: Prefixes = &[
    "cli::runs::",
    "engines::runs::",
    "faulty::driver::",
    "faulty::suite::",
    "kubernetes::sharing::client",
    "microsandbox::networking::leaves_two_members",
    "microsandbox::provisioning::needs_msb",
    "microsandbox::sharing::visitor",
    "reuse::one_run",
    "warm::cache::one_run",
];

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
        let names = list(&mut Command::new(&binary.path))?;
        tests.extend(names.into_iter().map(|name| Test { binary: binary.name.clone(), name }));
    }
    tests.retain(|test| !test.is_in(PROGRAMS));
    Ok(tests)
}

/// The names of the tests that this command would run.
pub(super) fn list(command: &mut Command) -> Result<Vec<String>> {
    let listing = shell::output(command.args(["--list", "--format=terse"]))?;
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
