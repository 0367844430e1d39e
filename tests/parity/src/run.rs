//! What the steps of one run share: its label, its log and its scratch directory.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// The key of the label that everything of a run carries. Its value is [`Run::id`].
pub(crate) const LABEL: &str = "dev.rightsize.parity";

pub(crate) static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(crate) fn check_interrupt() -> Result<()> {
    ensure!(!INTERRUPTED.load(Relaxed), "interrupted");
    Ok(())
}

pub(crate) struct Run<'a> {
    /// Also the stem of every name that the harness chooses.
    pub(crate) id: String,
    pub(crate) log: &'a Log,
    /// Where the sides' programs are.
    pub(crate) programs: PathBuf,
    scratch: TempDir,
}

impl<'a> Run<'a> {
    pub(crate) fn new(log: &'a Log, programs: PathBuf) -> Result<Self> {
        let id = format!("parity-{:012x}", fastrand::u64(..1 << 48));
        log.line(format_args!("this run's label is {LABEL}={id}"))?;
        Ok(Self { id, log, programs, scratch: TempDir::with_prefix("parity-")? })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Announces a step, unless the run is to end.
    pub(crate) fn step(&self, what: impl Display) -> Result<()> {
        check_interrupt()?;
        eprintln!("{what}");
        self.log.line(what)
    }
}

pub(crate) struct Log(File);

impl Log {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        Ok(Self(file.with_context(|| format!("cannot write `{}`", path.display()))?))
    }

    pub(crate) fn line(&self, text: impl Display) -> Result<()> {
        writeln!(&self.0, "{text}").context("cannot write the log")
    }

    pub(crate) fn stream(&self) -> Result<Stdio> {
        Ok(self.0.try_clone()?.into())
    }
}

/// The stdout of a command that must succeed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run `{program}`"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program}` failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
