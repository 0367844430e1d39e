//! The workload, from a start to the exit that follows.
//!
//! Two things are polled, since nothing reports them: whether a workload has exited while a child
//! holds its output open, and whether the processes that it left are gone.

use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::{Machine, Plan, Supervisor, guest, lock};
use crate::drivers::microsandbox::agent::{
    Agent, Command, Ending, Process, Signaller, not_running,
};
use crate::drivers::microsandbox::net::Member;
use crate::host::supervised::calls::KILLED;
use crate::host::supervised::context::Context;
use crate::host::supervised::journal;
use crate::host::supervised::status::{Query, Status, Watchers};
use crate::host::supervised::wire::Caller;
use crate::{Exit, Failure, Result, State};

/// How often to look for an exit that the agent does not report.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// A death by a signal this soon after one of ours is put down to that.
const SIGNAL_REACH: Duration = Duration::from_secs(10);

pub(super) struct Life {
    pub(super) status: Status,
    watchers: Watchers,
    /// While the workload runs.
    signaller: Option<Signaller>,
    last_signal: Option<(i32, Instant)>,
    memory_kills: u64,
}

impl Default for Life {
    fn default() -> Self {
        let (status, watchers) = (Status::CREATED, Watchers::default());
        Self { status, watchers, signaller: None, last_signal: None, memory_kills: 0 }
    }
}

impl Life {
    pub(super) fn answer(&mut self, query: Query, caller: Caller) {
        self.watchers.answer(query, caller, self.status);
    }

    pub(super) fn signal(&mut self, signal: i32) -> Result<()> {
        self.signaller.as_ref().ok_or_else(not_running)?.send(signal)?;
        self.last_signal = Some((signal, Instant::now()));
        Ok(())
    }

    fn change(&mut self, change: impl FnOnce(&mut Status)) {
        change(&mut self.status);
        self.watchers.tell(self.status);
    }
}

impl Supervisor {
    /// Answers once the workload runs, and returns once it has exited.
    pub(super) fn run(&self, caller: Caller) {
        let process = match self.start() {
            Ok(Some(process)) => process,
            not_started => return caller.reply(not_started.map(drop)),
        };
        caller.reply(Ok(()));
        let id = process.id;
        let ending = thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, || self.watch(id));
            let ending = self.record_output(process);
            lock(&self.life).signaller = None;
            self.exited.notify_all();
            ending
        });
        Member::leave(&self.plan.msb.home, &self.plan.spec);
        // If the machine is gone, so is the workload.
        let exit = ending.and_then(|ending| self.clear_up(id, ending)).unwrap_or(KILLED);
        lock(&self.life).change(|status| status.state = State::Exited(exit));
        self.exited.notify_all();
    }

    /// `None` if the workload runs already.
    fn start(&self) -> Result<Option<Process>> {
        let Plan { msb, spec, image, .. } = &self.plan;
        let words = image.config.command_line();
        let command = Command::new(&spec.name, &image.config, &words).ok_or_else(|| {
            Failure::other("the image has no command").with_hint("give one with `with_command`")
        })?;
        let mut machine = lock(&self.machine);
        match &mut *machine {
            _ if lock(&self.life).status.is_alive() => return Ok(None),
            Machine::On(mounts) => mounts.forget(&mut self.agent()?).cannot("empty a tmpfs")?,
            Machine::Off(archives) => *machine = Machine::On(self.boot(mem::take(archives))?),
        }
        Member::join(&msb.home, spec)?;
        let process = self.agent()?.spawn(&command)?.map_err(|refusal| {
            Member::leave(&msb.home, spec);
            Failure::other(format!("cannot run `{}`: {}", words[0], refusal.message))
                .with_hint("check that the image has this program, and its interpreter")
        })?;
        let mut life = lock(&self.life);
        (life.signaller, life.last_signal) = (Some(process.signaller()), None);
        life.status.state = State::Running;
        Ok(Some(process))
    }

    fn record_output(&self, process: Process) -> Result<Ending> {
        let length = lock(&self.life).status.journal_length;
        let mut writer = journal::Writer::new(self.journal.try_clone()?, length);
        process.finish(&[], None, |stream, bytes| {
            let length = writer.append(stream, bytes);
            lock(&self.life).change(|status| status.journal_length = length);
            Ok(())
        })
    }

    /// The agent reports an exit only once the output is closed, and a process that the workload
    /// has left behind may hold that open.
    fn watch(&self, process: u32) {
        let mut agent: Option<Agent> = None;
        while self.wait_while(WATCH_INTERVAL, |life| life.signaller.is_some()).signaller.is_some() {
            if self.is_running()
                && let Ok(mut guest) = agent.take().map_or_else(|| self.agent(), Ok)
            {
                match guest::has_ended(&mut guest, process) {
                    Ok(true) => drop(guest::kill_all(&mut guest)),
                    Ok(false) => agent = Some(guest),
                    Err(_) => {}
                }
            }
        }
    }

    /// Ends what the workload has left behind, and finds out how it ended itself.
    fn clear_up(&self, process: u32, ending: Ending) -> Result<Exit> {
        let mut guest = self.agent();
        // The exit code stands, whatever else lives on.
        let _ = guest.as_mut().map(guest::kill_all);
        if let Ending::Exited(code) = ending {
            return Ok(Exit { code, out_of_memory: false });
        }
        let mut guest = guest?;
        let (crash, kills) =
            (guest::fatal_signal(&mut guest, process), guest::memory_kills(&mut guest));
        let mut life = lock(&self.life);
        let out_of_memory = kills > mem::replace(&mut life.memory_kills, kills);
        let is_to_blame = |(_, at): &(_, Instant)| !out_of_memory && at.elapsed() < SIGNAL_REACH;
        let sent = life.last_signal.filter(is_to_blame).map(|(signal, _)| signal);
        Ok(Exit { code: 128 + crash.or(sent).unwrap_or(libc::SIGKILL), out_of_memory })
    }

    pub(super) fn halt(&self, grace: Duration) -> Result<()> {
        if lock(&self.life).status.state == State::Paused {
            self.set_paused(false)?;
        }
        let is_alive = |life: &mut Life| life.status.is_alive();
        // It may have exited already.
        let _ = lock(&self.life).signal(self.plan.image.config.stop_signal());
        if self.wait_while(grace, is_alive).signal(libc::SIGKILL).is_ok() {
            guest::kill_all(&mut self.agent()?)?;
        }
        drop(self.exited.wait_while(lock(&self.life), is_alive));
        Ok(())
    }

    fn wait_while(
        &self,
        limit: Duration,
        holds: impl Fn(&mut Life) -> bool,
    ) -> MutexGuard<'_, Life> {
        let waited = self.exited.wait_timeout_while(lock(&self.life), limit, holds);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
