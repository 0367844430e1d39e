//! Commands beside the workload.

use std::fmt::{self, Debug};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rightsize_backends::{Captured, ExecSpec, FailureKind};

use super::Container;
use super::logs::{TAIL_LINES, shortened};
use crate::host::{runtime, scale_timeout};
use crate::spec::{check_env, check_words, guest_path, strings};
use crate::{Error, Result};

impl Container {
    /// Runs a command in the container and waits for its end. A non-zero exit code is no error
    /// until the output is [checked](ExecOutput::check).
    pub async fn exec(&self, command: impl IntoIterator<Item: AsRef<str>>) -> Result<ExecOutput> {
        self.exec_with(Exec::new(command)).await
    }

    /// Like [`exec`](Self::exec), with input, environment, user, directory or timeout.
    pub async fn exec_with(&self, exec: Exec) -> Result<ExecOutput> {
        let outcome = self.probe_with(exec).await;
        if !outcome.as_ref().is_ok_and(|output| output.exit_code == 0) {
            self.instance().lifecycle.failed_commands.fetch_add(1, Relaxed);
        }
        outcome
    }

    /// For a command that is expected to fail at first.
    pub(super) async fn probe_with(&self, exec: Exec) -> Result<ExecOutput> {
        let instance = Arc::clone(self.instance());
        instance.ensure_present()?;
        let spec = exec.validated()?;
        runtime::run_to_completion(async move {
            let mut captured = Captured::default();
            let program = &spec.command[0];
            let (backend, name) = (instance.backend(), &instance.spec.name);
            let mut outcome = backend.exec(name, &spec, &mut captured).await;
            // A command that met the pause of a checkpoint has not begun.
            if outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::NotRunning)
                && instance.lifecycle.was_captured.load(Relaxed)
                && instance.ensure_running().await.is_ok()
            {
                outcome = backend.exec(name, &spec, &mut captured).await;
            }
            match outcome {
                Ok(exit_code) => Ok(ExecOutput {
                    program: program.clone(),
                    exit_code,
                    captured,
                    lossy: Default::default(),
                }),
                Err(failure) if failure.kind == FailureKind::TimedOut => Err(Error::ExecTimeout {
                    container: instance.label(),
                    program: program.clone(),
                    timeout: spec.timeout.unwrap_or_default(),
                }),
                Err(failure) => Err(instance.failed(format!("run `{program}` in"), failure)),
            }
        })
        .await
    }
}

/// A command for [`Container::exec_with`]. It inherits the container's settings.
///
/// ```no_run
/// # async fn example(container: rightsize::Container) -> rightsize::Result<()> {
/// let sort = rightsize::Exec::new(["sort"]).with_stdin("b\na\n");
/// assert_eq!(container.exec_with(sort).await?.check()?, "a\nb\n");
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[doc(alias = "ExecCommand")]
#[must_use]
pub struct Exec(ExecSpec);

impl Exec {
    /// A program and its arguments. No shell reads them.
    pub fn new(command: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut spec = ExecSpec::default();
        spec.command = strings(command);
        Self(spec)
    }

    /// What the command reads before the end of its input.
    ///
    /// A Windows named pipe cannot end a command's input. So with Docker on Windows this needs the
    /// image's `sh` and `head`, as every init script does.
    pub fn with_stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.0.stdin = input.into();
        self
    }

    /// Sets a variable for this command.
    #[doc(alias = "with_env_vars")]
    pub fn with_env(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.0.env.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Runs it as `user`, `uid`, `user:group` or `uid:gid`.
    ///
    /// On Kubernetes it then runs outside the memory limit, and without supplementary groups.
    pub fn with_user(mut self, user: impl AsRef<str>) -> Self {
        self.0.user = Some(user.as_ref().to_owned());
        self
    }

    /// Runs it in this directory.
    pub fn with_workdir(mut self, path: impl AsRef<str>) -> Self {
        self.0.workdir = Some(path.as_ref().to_owned());
        self
    }

    /// Kills it after this long, with [`Error::ExecTimeout`].
    ///
    /// Docker cannot kill a command, so there the image's `sh` does that. In an image without one,
    /// or after `env -i`, the command runs on until its container is removed.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = Some(timeout);
        self
    }

    pub(super) fn validated(self) -> Result<ExecSpec> {
        let mut spec = self.0;
        if spec.command.is_empty() {
            return Err(Error::invalid("the command is empty", "name a program"));
        }
        check_words("the command", spec.command.iter().chain(&spec.user))?;
        check_env(&spec.env)?;
        spec.workdir = spec.workdir.as_deref().map(guest_path).transpose()?;
        spec.timeout = spec.timeout.map(scale_timeout);
        Ok(spec)
    }
}

/// Arguments, input and variables may be secrets, so only the program shows.
impl Debug for Exec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Exec")
            .field("program", &self.0.command.first())
            .finish_non_exhaustive()
    }
}

/// How a command ended, and what it wrote: at most 256 MiB.
#[doc(alias = "ExecResult")]
#[must_use = "the command may have failed: call `check`, or look at its `exit_code`"]
pub struct ExecOutput {
    program: String,
    exit_code: i32,
    captured: Captured,
    lossy: [OnceLock<String>; 2],
}

impl ExecOutput {
    /// Gives standard output, or [`Error::CommandFailed`] if the exit code is not 0.
    pub fn check(self) -> Result<String> {
        if self.exit_code == 0 {
            return Ok(self.stdout().to_owned());
        }
        let lines = self.stdout().lines().chain(self.stderr().lines());
        let mut output: Vec<_> = lines.rev().take(TAIL_LINES).map(shortened).collect();
        output.reverse();
        let Self { program, exit_code, .. } = self;
        Err(Error::CommandFailed { program, exit_code, output: output.into() })
    }

    /// Its exit code, or 128 plus the signal that killed it.
    pub fn exit_code(&self) -> i32 {
        self.exit_code
    }

    /// Standard output, with invalid UTF-8 replaced.
    pub fn stdout(&self) -> &str {
        lossy(self.stdout_bytes(), &self.lossy[0])
    }

    /// Standard error, with invalid UTF-8 replaced.
    pub fn stderr(&self) -> &str {
        lossy(self.stderr_bytes(), &self.lossy[1])
    }

    /// Standard output, exactly.
    pub fn stdout_bytes(&self) -> &[u8] {
        &self.captured.stdout
    }

    /// Standard error, exactly.
    pub fn stderr_bytes(&self) -> &[u8] {
        &self.captured.stderr
    }
}

fn lossy<'a>(bytes: &'a [u8], repaired: &'a OnceLock<String>) -> &'a str {
    str::from_utf8(bytes)
        .unwrap_or_else(|_| repaired.get_or_init(|| String::from_utf8_lossy(bytes).into()))
}

impl Debug for ExecOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut output = formatter.debug_struct("ExecOutput");
        output.field("exit_code", &self.exit_code);
        output.field("stdout", &self.stdout()).field("stderr", &self.stderr()).finish()
    }
}
