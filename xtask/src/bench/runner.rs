//! Whole runs of a test binary, from their start to their end.

use std::fmt::{self, Display};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::{cache_dir, programs, sampling};
use crate::shell;

/// The megabytes of rows that the wide schema has besides those that tests touch.
pub(super) const BALLAST: &str = "BENCH_BALLAST_MB";

pub(super) const RUNNERS: [Runner; 2] = [Runner::CargoTest, Runner::Nextest];

#[derive(Clone, Copy)]
pub(super) enum Runner {
    CargoTest,
    Nextest,
}

impl Runner {
    /// Runs one test of the binary, which fills the cache, and gives what times a run of them all.
    pub(super) fn later_run(
        self,
        binary: &str,
        backend: &str,
        variables: &[(&str, &str)],
    ) -> Result<impl FnMut() -> Result<f64> + use<>> {
        let command = || {
            let mut command = match self {
                Self::CargoTest => programs::cargo_test(binary, backend),
                Self::Nextest => programs::nextest(binary, backend)?,
            };
            command.envs(variables.iter().copied());
            anyhow::Ok(command)
        };
        self.time(command()?.arg("test_0")).with_context(|| format!("cannot run `{binary}`"))?;
        // The writing of a new warm state must not fall on a measurement.
        shell::output(&mut Command::new("sync"))?;
        let mut command = command()?;
        Ok(move || self.time(&mut command))
    }

    fn time(self, command: &mut Command) -> Result<f64> {
        match self {
            Self::CargoTest => time(command),
            Self::Nextest => time_whole(command),
        }
    }
}

impl Display for Runner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::CargoTest => "`cargo test`",
            Self::Nextest => "nextest",
        })
    }
}

pub(super) fn time(cargo_test: &mut Command) -> Result<f64> {
    programs::elapsed(cargo_test).and_then(after_keeper)
}

pub(super) fn time_whole(command: &mut Command) -> Result<f64> {
    sampling::time(command).and_then(after_keeper)
}

/// Lets a run's keeper finish, so that its work does not fall on the next run.
fn after_keeper(time: f64) -> Result<f64> {
    let deadline = Instant::now() + Duration::from_secs(30);
    let runs = cache_dir().join("runs");
    while fs::read_dir(&runs).is_ok_and(|mut records| records.next().is_some()) {
        ensure!(Instant::now() < deadline, "a run has left records in `{}`", runs.display());
        thread::sleep(Duration::from_millis(20));
    }
    Ok(time)
}
