use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::{env, thread};

use anyhow::Result;
use rightsize_backends::host;
use tempfile::TempDir;

use crate::support::{is_under_test, write_script};

const SCRATCH: &str = "MICROSANDBOX_TEST_SCRATCH";

/// Runs a test, if microsandbox is the backend under test.
pub(super) fn microsandbox(test: impl AsyncFnOnce() -> Result<()>) {
    if is_under_test("microsandbox") {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.unwrap().block_on(test()).unwrap();
    }
}

/// A command that runs a test of this program, as a run of its own.
pub(super) fn run_test(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--include-ignored", name]).env("RIGHTSIZE_RUN", "process");
    command
}

/// Whether the test that a command runs has passed, and all that it has said.
pub(super) fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.success() && said.contains("1 passed"), said)
}

/// A script around the real msb, which notes each call and can be given something to do first.
pub(super) struct Wrapper(PathBuf);

impl Wrapper {
    /// Runs a test in a process whose msb is wrapped.
    pub(super) fn around(test: impl AsyncFnOnce(&Self) -> Result<()>) {
        if let Some(scratch) = env::var_os(SCRATCH) {
            return microsandbox(async || test(&Self(scratch.into())).await);
        }
        if !is_under_test("microsandbox") {
            return;
        }
        let scratch = TempDir::new().unwrap();
        let script = format!(
            r#"here=$(dirname "$0"); echo "$1" >>"$here/calls"
            if mv "$here/before-$1" "$here/now" 2>/dev/null; then . "$here/now"; fi
            exec '{}' "$@""#,
            real_msb().display()
        );
        let program = write_script(&scratch.path().join("msb"), &script);
        let mut command = run_test(thread::current().name().unwrap());
        let (passed, said) = outcome(command.env(SCRATCH, scratch.path()).env("MSB_PATH", program));
        assert!(passed, "{said}");
    }

    /// Has the next call of this subcommand run `script` first.
    pub(super) fn before(&self, subcommand: &str, script: &str) {
        fs::write(self.0.join(format!("before-{subcommand}")), script).unwrap();
    }

    /// The subcommands that were called since this was last asked.
    pub(super) fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.0.join("calls")).unwrap_or_default();
        fs::write(self.0.join("calls"), "").unwrap();
        calls.lines().map(String::from).collect()
    }
}

/// The one that the backend uses.
pub(super) fn real_msb() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|dir| dir.join("msb")).find(|it| it.is_file());
    let found = env::var_os("MSB_PATH").map(PathBuf::from).or(on_path);
    found.unwrap_or_else(|| host::cache_dir().join("msb/0.7.11/bin/msb"))
}

pub(super) fn msb_home() -> PathBuf {
    env::var_os("MSB_HOME").map_or(env::home_dir().unwrap().join(".microsandbox"), PathBuf::from)
}
