//! `cargo xtask test`.

mod catalogue;
mod environment;
mod pass;
mod passes;
mod summary;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use self::catalogue::Test;
use self::environment::Environment;
use self::pass::{Extra, FLOOD_OF_LOGS, Pass};
use self::passes::PASSES;
use self::summary::Summary;
use crate::images::{self, Source};
use crate::shell;
use crate::workspace::{PACKAGES, Workspace};

/// An emulated guest's agent passes on a few hundred kilobytes of output a second.
const TIMEOUT_SCALE_FOR_AN_EMULATED_FLOOD: &str = "30";

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) all: bool,
    /// None means every one.
    pub(crate) passes: Vec<String>,
}

/// What is the same for each pass of one `cargo xtask test`.
struct Session<'a> {
    workspace: Workspace,
    tests: Vec<Test>,
    all: bool,
    filters: &'a [String],
    source: Source,
}

/// Runs the passes, then says what failed and what could not run.
pub(crate) fn run(options: &Options, filters: &[String], source: Source) -> Result<()> {
    let passes = choose_passes(options)?;
    let workspace = Workspace::build()?;
    let tests = catalogue::read(&workspace)?;
    pass::check(PASSES, &tests)?;
    let session = Session { workspace, tests, all: options.all, filters, source };

    let mut summary = Summary::default();
    for pass in passes {
        if !session.has_work(pass)? {
            continue;
        }
        let environment = pass.environment.on_this_machine(&session.workspace);
        if let Some(reason) = environment.obstacle(&session.workspace) {
            summary.add_skipped_pass(pass.name, &reason);
            continue;
        }
        eprintln!("\n== {} ==", pass.name);
        let (skip_log, began) = (NamedTempFile::new()?, Instant::now());
        let outcome = session.run_pass(pass, environment, &skip_log);
        summary.add(pass.name, outcome, began.elapsed(), &fs::read_to_string(&skip_log)?);
    }
    println!("\n{summary}");
    ensure!(summary.passes_failed == 0, "tests failed");
    ensure!(summary.passes_run > 0, "no test has run\nhint: a filter is part of a test's name");
    let may_skip = options.passes.is_empty() && !shell::in_ci();
    ensure!(
        summary.passes_skipped == 0 || may_skip,
        "a pass that CI or `--pass` asks for cannot run"
    );
    Ok(())
}

fn choose_passes(options: &Options) -> Result<Vec<&'static Pass>> {
    if options.passes.is_empty() {
        return Ok(PASSES.iter().filter(|pass| options.all || !pass.needs_all).collect());
    }
    let find = |name: &String| {
        PASSES.iter().find(|pass| pass.name.eq_ignore_ascii_case(name)).with_context(|| {
            let known: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
            format!("there is no pass `{name}`\nhint: the passes are `{}`", known.join("`, `"))
        })
    };
    options.passes.iter().map(find).collect()
}

impl Session<'_> {
    fn tests_of(&self, pass: &Pass) -> Vec<&Test> {
        let is_wanted = |test: &Test| {
            self.filters.is_empty()
                || self.filters.iter().any(|filter| test.path().contains(filter))
        };
        self.tests.iter().filter(|test| pass.has(test, self.all) && is_wanted(test)).collect()
    }

    fn has_work(&self, pass: &Pass) -> Result<bool> {
        if self.filters.is_empty() || !self.tests_of(pass).is_empty() {
            return Ok(true);
        }
        let Some(extra) = pass.extra else { return Ok(false) };
        let mut command = self.command_for_extra(extra, Environment::NoBackend)?;
        Ok(!catalogue::list(&mut command)?.is_empty())
    }

    fn run_pass(
        &self,
        pass: &Pass,
        environment: Environment,
        skip_log: &NamedTempFile,
    ) -> Result<()> {
        environment.provide_core_images(&self.workspace, self.source)?;
        let mut commands = Vec::new();
        if let Some(extra) = pass.extra {
            if let (Extra::Services, Some(backend)) = (extra, environment.backend()) {
                images::provide(&self.workspace, backend, &images::SERVICES, self.source)?;
            }
            commands.push(self.command_for_extra(extra, environment)?);
        }
        // With its timeouts, the emulator's other tests would be slow to fail.
        let is_flood =
            |test: &&Test| environment == Environment::Emulator && test.is_in(FLOOD_OF_LOGS);
        let (flood, tests): (Vec<_>, Vec<_>) = self.tests_of(pass).into_iter().partition(is_flood);
        if !tests.is_empty() {
            commands.push(self.command_for(&tests, environment)?);
        }
        if !flood.is_empty() {
            let mut command = self.command_for(&flood, environment)?;
            command.env("RIGHTSIZE_TIMEOUT_SCALE", TIMEOUT_SCALE_FOR_AN_EMULATED_FLOOD);
            commands.push(command);
        }
        let mut has_passed = true;
        for mut command in commands {
            has_passed &= command.env("RIGHTSIZE_SKIP_LOG", skip_log.path()).status()?.success();
        }
        if !has_passed {
            bail!("see its output above");
        }
        Ok(())
    }

    fn command_for(&self, tests: &[&Test], environment: Environment) -> Result<Command> {
        let binaries: BTreeSet<_> =
            tests.iter().map(|test| format!("--test={}", test.binary)).collect();
        let mut cargo = environment.cargo_test(self.source)?;
        cargo.args(PACKAGES).args(binaries).args(["--", "--exact", "--include-ignored"]);
        cargo.args(tests.iter().map(|test| &test.name));
        Ok(cargo)
    }

    fn command_for_extra(&self, extra: Extra, environment: Environment) -> Result<Command> {
        let mut cargo = environment.cargo_test(self.source)?;
        match extra {
            Extra::UnitTests => cargo.args(PACKAGES).args(["--lib", "--bins"]),
            Extra::DocTests => cargo.args(PACKAGES).arg("--doc"),
            Extra::Services => {
                cargo.arg("--manifest-path=tests/projects/services/Cargo.toml");
                cargo.arg("--target-dir").arg(shell::target_dir().join("services"))
            }
        };
        cargo.arg("--").args(self.filters);
        Ok(cargo)
    }
}
