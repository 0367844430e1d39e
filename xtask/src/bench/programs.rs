//! The contenders' programs and test binaries, built in `tests/bench` as users build theirs.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::{cache_dir, directory};
use crate::shell;

/// They are built when the first is asked for.
#[derive(Default)]
pub(super) struct Programs(OnceCell<Result<HashMap<String, PathBuf>>>);

impl Programs {
    fn build() -> Result<HashMap<String, PathBuf>> {
        let messages = shell::output(
            cargo()
                .args(["build", "--bins", "--test", "*"])
                .arg("--message-format=json-render-diagnostics")
                .stderr(Stdio::inherit()),
        )?;
        let program = |message: Value| {
            let name = message["target"]["name"].as_str()?;
            Some((name.to_owned(), message["executable"].as_str()?.into()))
        };
        Ok(messages.lines().flat_map(serde_json::from_str).filter_map(program).collect())
    }

    pub(super) fn command(&self, name: &str, backend: &str) -> Result<Command> {
        let built =
            self.0.get_or_init(Self::build).as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let path = built.get(name).with_context(|| format!("cargo built no `{name}`"))?;
        Ok(on_backend(Command::new(path), backend))
    }
}

/// A `cargo test` of one test binary. What that binary's process takes is [`elapsed`].
pub(super) fn cargo_test(binary: &str, backend: &str) -> Command {
    let stopwatch = json!(["bash", "-c", "TIMEFORMAT='elapsed %3R'; time \"$@\"", "stopwatch"]);
    let mut command = cargo();
    command.args(["test", "--test", binary]).env("LC_ALL", "C");
    command.arg(format!("--config=target.'cfg(all())'.runner={stopwatch}"));
    on_backend(command, backend)
}

/// Runs a [`cargo_test`], and gives the milliseconds without cargo's look at the build.
pub(super) fn elapsed(cargo_test: &mut Command) -> Result<f64> {
    let output = cargo_test.output()?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "the tests failed\n{stdout}{stderr}");
    let seconds = stderr.lines().find_map(|line| line.strip_prefix("elapsed "));
    Ok(seconds.context("the stopwatch said nothing")?.parse::<f64>()? * 1e3)
}

/// A `cargo nextest run` of one test binary, which does not first ask cargo for a build.
pub(super) fn nextest(binary: &str, backend: &str) -> Result<Command> {
    let save = |name: &str, arguments: &[&str]| {
        let path = directory().join(name).with_extension("json");
        fs::write(&path, shell::output(cargo().args(arguments))?)?;
        anyhow::Ok(path)
    };
    let packages = save("packages", &["metadata", "--format-version=1", "--all-features"])?;
    let list = ["nextest", "list", "--list-type=binaries-only", "--message-format=json"];
    let binaries = save(binary, &[&list[..], &["--test", binary]].concat())?;
    let mut command = cargo();
    command.args(["nextest", "run", "--cargo-metadata"]).arg(packages);
    command.arg("--binaries-metadata").arg(binaries);
    Ok(on_backend(command, backend))
}

fn on_backend(mut command: Command, backend: &str) -> Command {
    command.env("RIGHTSIZE_BACKEND", backend).env("RIGHTSIZE_CACHE_DIR", cache_dir());
    // The cache holds the states of all variants at once.
    command.env("RIGHTSIZE_WARM_LIMIT_MB", "16384");
    command
}

fn cargo() -> Command {
    let mut command = shell::cargo();
    command.current_dir(shell::workspace_root().join("tests/bench"));
    command.env("CARGO_TARGET_DIR", directory());
    command
}
