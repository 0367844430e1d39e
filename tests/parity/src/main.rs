//! The parity harness: the same fixtures through each library, observed from outside and scored.
//!
//! [`fixtures`] go to a [`side`], whose containers are [observed](observe), [normalised](normalise)
//! and [scored](score). [`coverage`] needs no engine.

mod compare;
mod coverage;
mod engine;
mod fixtures;
mod guest;
mod interop;
mod normalise;
mod observe;
mod proxy;
mod report;
mod run;
mod score;
mod side;
mod signatures;
mod stacks;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail, ensure};
use lexopt::Arg;
use tokio::signal::unix::{SignalKind, signal};

use crate::report::Report;
use crate::run::{INTERRUPTED, Log};
use crate::score::Findings;

const USAGE: &str = "usage: cargo xtask parity [--output DIR] [--options-only]";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match until_done().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A signal only asks the work to end, so that its teardown still runs.
async fn until_done() -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        tokio::spawn(async move { INTERRUPTED.store(signals.recv().await.is_some(), Relaxed) });
    }
    tokio::task::spawn_blocking(measure).await?
}

fn measure() -> Result<()> {
    let (mut output, mut options_only) = (target_dir().join("parity"), false);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Long("output") => output = parser.value()?.into(),
            Arg::Long("options-only") => options_only = true,
            other => bail!("{}\n\n{USAGE}", other.unexpected()),
        }
    }
    Report::clear(&output)?;
    let log = Log::create(&output.join("run.log"))?;
    let coverage = coverage::measure();
    let mut findings = Findings::default();
    let compared = match options_only {
        true => findings.skip("only the options were asked for"),
        false => compare::everything(&log, &mut findings),
    };
    let error = compared.as_ref().err().map(|error| format!("{error:#}"));
    let report = Report::new(findings, coverage, error);
    report.write(&output)?;
    println!("{}\nthe reports are in {}", report.summary(), output.display());
    let coverage = &report.option_coverage;
    ensure!(coverage.complete, "option coverage is incomplete: {}", coverage.problems.join("; "));
    compared
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("it is in `tests/parity`")
}

fn target_dir() -> PathBuf {
    workspace_root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
