use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::backends::{Backends, Usable};
use crate::shell;

/// Runs the tests on each usable backend, then says what failed and what could not run.
pub(crate) fn run(backends: &Backends, arguments: &[String]) -> Result<()> {
    let mut summary = Vec::new();
    let mut passed = true;
    for Usable { name, .. } in &backends.usable {
        eprintln!("\n== {name} ==");
        let skip_log = NamedTempFile::new()?;
        let began = Instant::now();
        let outcome = shell::run(
            shell::cargo()
                .args(["test", "--workspace", "--all-features", "--no-fail-fast"])
                .args(arguments)
                .env("RIGHTSIZE_BACKEND", name)
                .env("XTASK_SKIP_LOG", skip_log.path()),
        );
        passed &= outcome.is_ok();
        summary.push(match outcome {
            Ok(()) => format!("passed   {name} in {} s", began.elapsed().as_secs()),
            Err(error) => format!("FAILED   {name}: {error:#}"),
        });
        let skipped = fs::read_to_string(skip_log.path())?;
        summary.extend(skipped.lines().map(|test| format!("skipped  {name}: {test}")));
    }
    summary.extend(backends.unusable.iter().map(|backend| format!("skipped  {backend}")));
    println!("\n{}", summary.join("\n"));
    ensure!(passed, "tests failed");
    Ok(())
}
