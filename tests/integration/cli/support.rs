//! A cache of its own for each test, and the command aimed at it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(super) struct Cache(TempDir);

impl Cache {
    pub(super) fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    /// A program that uses this cache, whatever else the caller has set for their own tests.
    pub(super) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in ["RIGHTSIZE_REUSE", "RIGHTSIZE_REAPER", "RIGHTSIZE_KEEP", "RIGHTSIZE_WARM"] {
            command.env_remove(name);
        }
        command.current_dir(&self.0).env("RIGHTSIZE_CACHE_DIR", self.0.path());
        command
    }

    /// The command with these arguments, which spaces separate.
    pub(super) fn rightsize(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_rightsize-cli"));
        command.args(arguments.split_whitespace());
        command
    }

    #[track_caller]
    pub(super) fn json(&self, arguments: &str) -> Vec<Value> {
        serde_json::from_str(&self.rightsize(arguments).arg("--json").succeeds()).unwrap()
    }

    /// The names that a listing command gives.
    #[track_caller]
    pub(super) fn names(&self, arguments: &str) -> Vec<String> {
        self.json(arguments).iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        for file in std::fs::read_dir(self.path("checkpoints")).into_iter().flatten().flatten() {
            let name = file.path().file_stem().unwrap_or_default().to_owned();
            let _ = self.rightsize("checkpoint remove").arg(name).output();
        }
        // An engine's images belong to every cache, so they stay.
        let _ = self.rightsize("prune --reused --keep-images").output();
    }
}

pub(super) trait Expect {
    /// Gives stdout.
    fn succeeds(&mut self) -> String;

    /// Gives stderr.
    fn exits_with(&mut self, code: i32) -> String;
}

impl Expect for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        String::from_utf8(output(self, 0).stdout).unwrap()
    }

    #[track_caller]
    fn exits_with(&mut self, code: i32) -> String {
        String::from_utf8(output(self, code).stderr).unwrap()
    }
}

#[track_caller]
fn output(command: &mut Command, code: i32) -> Output {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?} gave {output:?}");
    output
}
