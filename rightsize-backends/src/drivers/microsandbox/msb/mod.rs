//! The `msb` command: finding it, running it, and sorting its failures.

mod home;
mod install;
mod locate;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

pub(super) use self::home::Home;
use crate::host::delete_tree;
use crate::host::supervised::context::Context;
use crate::{Failure, FailureKind, Result};

/// What msb says when the files of a cached image are missing or broken.
const DAMAGED_IMAGE: [&str; 3] = ["cache error at", "image not cached", "at /.msb/rootfs/lower"];

const KINDS: [(&str, FailureKind); 12] = [
    // First, since a lost race to migrate the database can also say `already exists`.
    ("database error", FailureKind::Transient),
    ("install operation", FailureKind::Transient),
    // msb gives its own binary two seconds to list its features, and a busy machine needs more.
    ("; upgrade msb", FailureKind::Transient),
    // Nor does it wait over 30 seconds for a machine's process to begin, or 5 for one to end.
    ("startup timeout", FailureKind::Transient),
    (": still running", FailureKind::Transient),
    ("still owns its lifecycle lock", FailureKind::Transient),
    ("too many requests", FailureKind::Transient),
    ("toomanyrequests", FailureKind::Transient),
    ("sandbox not found", FailureKind::NotFound),
    ("image not found", FailureKind::NotFound),
    ("manifest unknown", FailureKind::NotFound),
    ("sandbox already exists", FailureKind::AlreadyExists),
];

const REMOVAL_ATTEMPTS: u32 = 5;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Msb {
    program: PathBuf,
    pub(super) home: Home,
}

impl Msb {
    /// The one that is there. Otherwise `None`, unless a download is forbidden.
    pub(super) fn find(home: &Home) -> Result<Option<Self>> {
        Ok(locate::program()?.map(|program| Self { program, home: home.clone() }))
    }

    pub(super) fn download(home: &Home) -> Result<Self> {
        Ok(Self { program: install::pinned_release()?, home: home.clone() })
    }

    pub(super) fn program(&self) -> &Path {
        &self.program
    }

    /// Gives its standard output.
    pub(super) fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.run_with(arguments, Stdio::null(), Stdio::piped())
    }

    pub(super) fn run_with(
        &self,
        arguments: &[impl AsRef<OsStr>],
        stdin: Stdio,
        stdout: Stdio,
    ) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        command.args(arguments).stdin(stdin).stdout(stdout);
        command.env("MSB_HOME", self.home.root()).env("MSB_BACKEND", "local").env("NO_COLOR", "1");
        // msb looks for its library beside this, and ours may be a wrapper.
        command.env_remove("MSB_PATH");
        // The test's own filter would hide what msb logs of a busy port.
        command.env_remove("RUST_LOG");
        let output = command.output().cannot(format_args!("run `{}`", self.program.display()))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = one_line(&String::from_utf8_lossy(&output.stderr));
        let said = if said.is_empty() { output.status.to_string() } else { said };
        let verb = arguments[0].as_ref().display();
        Err(Failure::new(kind_of(&said), format!("`msb {verb}` failed: {said}")))
    }

    /// Kills and removes a machine in any state, and tells whether there was one.
    pub(super) fn remove_sandbox(&self, name: &str) -> Result<bool> {
        let directory = self.home.sandbox(name);
        if !directory.exists() {
            return Ok(false);
        }
        let mut attempt = 1;
        while let Err(failure) = self.run(&["rm", "--force", name]) {
            match failure.kind {
                FailureKind::Transient if attempt < REMOVAL_ATTEMPTS => attempt += 1,
                // A failed boot can leave a directory that msb has no record of, and that holds
                // the name.
                FailureKind::NotFound => {
                    delete_tree(&directory)?;
                    break;
                }
                _ => return Err(failure),
            }
        }
        Ok(true)
    }
}

pub(super) fn blames_the_image(message: &str) -> bool {
    DAMAGED_IMAGE.iter().any(|sign| message.contains(sign))
}

pub(super) fn ignore_absence(error: std::io::Error) -> std::io::Result<()> {
    if error.kind() == std::io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

fn kind_of(said: &str) -> FailureKind {
    let said = said.to_lowercase();
    let known = KINDS.iter().find(|(sign, _)| said.contains(sign)).map(|(_, kind)| *kind);
    known.unwrap_or(if blames_the_image(&said) {
        FailureKind::Transient
    } else {
        FailureKind::Other
    })
}

/// Without its ornaments, and without the advice to read logs that go with the machine.
fn one_line(stderr: &str) -> String {
    let lines = stderr.lines().map(|line| line.trim_start_matches([' ', '→', '✗']).trim_end());
    let lines = lines.filter(|line| !line.is_empty() && !line.contains("`msb logs"));
    lines.map(|line| line.trim_start_matches("error: ")).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_failures_by_what_may_mend_them() {
        use FailureKind::{AlreadyExists, NotFound, Other, Transient};
        for (said, kind) in [
            ("error: database error: table \"sandbox already exists\"", Transient),
            ("error: cache error at /c/layers/a.erofs: No such file or directory", Transient),
            ("error: runtime does not support network.http.deny_response; upgrade msb", Transient),
            ("error: cannot remove sandbox 'rz-1': still running", Transient),
            ("error: sandbox startup timeout: no JSON received within 30 seconds", Transient),
            ("error: sandbox already exists: rz-1", AlreadyExists),
            ("error: sandbox not found: rz-1", NotFound),
            ("error: failed to start \"rz-1\"\n  → other: guest user not found: app", Other),
        ] {
            assert_eq!(kind_of(&one_line(said)), kind, "{said}");
        }
    }

    #[test]
    fn keeps_the_causes_of_a_failure() {
        let said =
            "error: failed to start \"a\"\n  → mount: no /x\n  → run `msb logs a` for more\n";
        assert_eq!(one_line(said), "failed to start \"a\"; mount: no /x");
    }
}
