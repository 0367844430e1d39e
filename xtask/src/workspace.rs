//! The one build that every pass shares.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

/// Fewer packages would mean other features, and a second build.
pub(crate) const PACKAGES: [&str; 2] = ["--workspace", "--all-features"];

pub(crate) struct Workspace {
    /// The binaries that `cargo test --test NAME` runs.
    pub(crate) test_binaries: Vec<Binary>,
    ask_backend: PathBuf,
}

pub(crate) struct Binary {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

impl Workspace {
    pub(crate) fn build() -> Result<Self> {
        let mut cargo = shell::cargo();
        cargo.args(["test", "--no-run", "--message-format=json-render-diagnostics"]).args(PACKAGES);
        let mut cargo = cargo.stdout(Stdio::piped()).spawn()?;
        let (mut test_binaries, mut ask_backend) = (Vec::new(), None);
        for line in BufReader::new(cargo.stdout.take().expect("stdout is piped")).lines() {
            let message: Value = serde_json::from_str(&line?)?;
            let target = &message["target"];
            if let (Some(name), Some(path)) =
                (target["name"].as_str(), message["executable"].as_str())
            {
                if target["kind"][0] == "test" {
                    test_binaries.push(Binary { name: name.to_owned(), path: path.into() });
                } else if name == "ask-backend" {
                    ask_backend = Some(path.into());
                }
            }
        }
        ensure!(cargo.wait()?.success(), "the workspace does not build");
        Ok(Self { test_binaries, ask_backend: ask_backend.context("`ask-backend` was not built")? })
    }

    /// The program of `tests/projects/programs/ask_backend.rs`.
    pub(crate) fn ask(&self, backend: &str) -> Command {
        let mut command = Command::new(&self.ask_backend);
        command.env("RIGHTSIZE_BACKEND", backend).env("RUST_BACKTRACE", "0");
        command
    }
}
