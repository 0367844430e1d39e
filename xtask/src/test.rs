use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::passes::Passes;
use crate::shell;

/// Runs every pass, then says what failed and what could not run.
pub(crate) fn run(passes: Passes, arguments: &[String]) -> Result<()> {
    let Passes { mut runnable, skipped } = passes;
    ensure!(skipped.is_empty() || !shell::in_ci(), "CI skips nothing\n{}", skipped.join("\n"));
    runnable.retain(|pass| arguments.is_empty() || pass.is_whole());
    ensure!(!runnable.is_empty(), "nothing to run: the tests of this backend take no arguments");
    let mut summary = Vec::new();
    let mut passed = true;
    for pass in &runnable {
        let name = &pass.name;
        eprintln!("\n== {name} ==");
        let skip_log = NamedTempFile::new()?;
        let began = Instant::now();
        let outcome = shell::run(pass.command(arguments)?.env("XTASK_SKIP_LOG", skip_log.path()));
        passed &= outcome.is_ok();
        summary.push(match outcome {
            Ok(()) => format!("passed   {name} in {} s", began.elapsed().as_secs()),
            Err(error) => format!("FAILED   {name}: {error:#}"),
        });
        let skipped = fs::read_to_string(skip_log.path())?;
        summary.extend(skipped.lines().map(|test| format!("skipped  {name}: {test}")));
    }
    summary.extend(skipped.iter().map(|pass| format!("skipped  {pass}")));
    println!("\n{}", summary.join("\n"));
    ensure!(passed, "tests failed");
    Ok(())
}
