use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::Child;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

use super::Supervisor;
use super::process::{self, Confinement};
use crate::drivers::native::context::Context;
use crate::drivers::native::wire::Caller;
use crate::oci::user::User;
use crate::{ExecSpec, Failure, FailureKind, Result, State};

const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

impl Supervisor {
    pub(super) fn exec(&self, spec: &ExecSpec, caller: &mut Caller) -> Result<i32> {
        let (stdin, stdout, mut stderr): (File, File, File) =
            (caller.file()?, caller.file()?, caller.file()?);
        [&stdin, &stdout, &stderr].into_iter().try_for_each(process::share)?;
        // Held until the command runs, so that a pause cannot catch it half started.
        let now = self.life.lock();
        if now.status.state == State::Paused {
            return Err(Failure::new(FailureKind::NotRunning, "the container is paused"));
        }
        now.run()?.init.enter().map_err(|_| {
            Failure::new(FailureKind::NotRunning, "the container is no longer running")
        })?;
        let started = self.spawn(spec, [stdin, stdout, stderr.try_clone()?]);
        drop(now);
        match started {
            Ok(child) => finish(child, spec.timeout, caller),
            Err(failure) => {
                writeln!(stderr, "{failure}")?;
                Ok(if failure.kind == FailureKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE })
            }
        }
    }

    fn spawn(&self, spec: &ExecSpec, [stdin, stdout, stderr]: [File; 3]) -> Result<Child> {
        let config = &self.plan.image.config;
        let user = User::find(spec.user.as_ref().unwrap_or(&config.user))?;
        let confinement = Confinement::new(&self.plan, &user, self.cgroup.as_ref())?;
        let workdir = spec.workdir.as_deref().unwrap_or(config.workdir());
        let mut command = self.command(&spec.command, &user, confinement)?;
        command.current_dir(workdir).envs(&spec.env).stdin(stdin).stdout(stdout).stderr(stderr);
        command.spawn().map_err(|error| {
            let is_missing = error.kind() == ErrorKind::NotFound;
            let kind = if is_missing { FailureKind::NotFound } else { FailureKind::Other };
            Failure::new(kind, format!("cannot run `{}` in `{workdir}`: {error}", spec.command[0]))
        })
    }
}

/// Waits for a command. It is killed with its process group if it times out or its caller leaves.
fn finish(mut child: Child, timeout: Option<Duration>, caller: &Caller) -> Result<i32> {
    let pid = Pid::from_child(&child);
    let limit = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let exited = pidfd_open(pid, PidfdFlags::empty()).and_then(|handle| {
        let mut events =
            [PollFd::new(&handle, PollFlags::IN), PollFd::new(&caller.socket, PollFlags::IN)];
        retry_on_intr(|| poll(&mut events, limit.as_ref()))?;
        Ok(!events[0].revents().is_empty())
    });
    if exited != Ok(true) {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    let code = process::exit_code(&mut child);
    if exited.cannot("wait for the command")? {
        return Ok(code);
    }
    let message = format!("still running after {:?}", timeout.unwrap_or_default());
    Err(Failure::new(FailureKind::TimedOut, message))
}
