//! A container's state, the calls that change it, and those who wait for it to change.

use std::net::Ipv4Addr;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use super::init::Init;
use super::recorder::Recorder;
use crate::drivers::native::context::Context;
use crate::drivers::native::net::{DeadEnd, Listeners};
use crate::drivers::native::sys;
use crate::drivers::native::wire::Caller;
use crate::host::supervised::status::{Query, Status, Watchers};
use crate::{Exit, Failure, FailureKind, Result, Socket, State};

/// One start of the workload.
pub(super) struct Run {
    pub(super) init: Init,
    pub(super) workload: i32,
    pub(super) listeners: Option<Listeners>,
    pub(super) dead_end: Option<DeadEnd>,
}

pub(super) struct Life {
    now: Mutex<Now>,
    exited: Condvar,
}

pub(super) struct Now {
    pub(super) status: Status,
    /// Taken as the workload ends, while the state changes only once all of it is gone.
    pub(super) run: Option<Run>,
    /// The addresses of the last start, which the next asks for again.
    pub(super) addresses: Vec<Ipv4Addr>,
    pub(super) recorder: Weak<Recorder>,
    watchers: Watchers,
}

impl Life {
    pub(super) fn new() -> Self {
        let now = Now {
            status: Status::CREATED,
            run: None,
            addresses: Vec::new(),
            recorder: Weak::new(),
            watchers: Watchers::default(),
        };
        Self { now: Mutex::new(now), exited: Condvar::new() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Now> {
        self.now.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records all that the workload has written, and then answers.
    pub(super) fn answer(&self, query: Query, caller: Caller) {
        let recorder = self.lock().recorder.upgrade();
        if let Some(recorder) = recorder {
            recorder.catch_up(|length| self.record_output(length));
        }
        let now = &mut *self.lock();
        now.watchers.answer(query, caller, now.status);
    }

    pub(super) fn record_output(&self, journal_length: u64) {
        let mut now = self.lock();
        now.status.journal_length = journal_length;
        now.tell_watchers();
    }

    pub(super) fn record_exit(&self, exit: Exit) {
        let mut now = self.lock();
        now.status.state = State::Exited(exit);
        now.tell_watchers();
        self.exited.notify_all();
    }

    pub(super) fn socket(&self, port: u16) -> Socket {
        let now = self.lock();
        let Some(run) = &now.run else { return Socket::Closed };
        let found = run.listeners.as_ref().and_then(|listeners| listeners.find(port).ok());
        found.unwrap_or(Socket::Unknown)
    }

    pub(super) fn signal(&self, signal: i32) -> Result<()> {
        sys::kill(self.lock().run()?.workload, signal).cannot("signal the workload")
    }

    pub(super) fn set_paused(&self, paused: bool) -> Result<()> {
        self.lock().set_paused(paused)
    }

    pub(super) fn halt(&self, signal: i32, grace: Duration) -> Result<()> {
        let mut now = self.lock();
        if let Some(run) = &now.run {
            sys::kill(run.workload, signal).cannot("signal the workload")?;
        }
        if now.run.is_some() && now.status.state == State::Paused {
            now.set_paused(false)?;
        }
        let waited = self.exited.wait_timeout_while(now, grace, |now| now.is_alive());
        drop(self.kill(waited.unwrap_or_else(PoisonError::into_inner).0));
        Ok(())
    }

    /// Kills what runs. Nothing starts while the guard is held.
    pub(super) fn end(&self) -> MutexGuard<'_, Now> {
        self.kill(self.lock())
    }

    fn kill<'a>(&self, now: MutexGuard<'a, Now>) -> MutexGuard<'a, Now> {
        let waited = self.exited.wait_while(now, |now| {
            now.run.iter().for_each(|run| run.init.kill());
            now.is_alive()
        });
        waited.unwrap_or_else(PoisonError::into_inner)
    }
}

impl Now {
    pub(super) fn is_alive(&self) -> bool {
        self.status.is_alive()
    }

    pub(super) fn run(&self) -> Result<&Run> {
        let stopped = || Failure::new(FailureKind::NotRunning, "the container is not running");
        self.run.as_ref().ok_or_else(stopped)
    }

    pub(super) fn set_paused(&mut self, paused: bool) -> Result<()> {
        let (signal, state) =
            if paused { (libc::SIGSTOP, State::Paused) } else { (libc::SIGCONT, State::Running) };
        self.run()?.init.signal_all(signal).cannot("signal the container's processes")?;
        self.status.state = state;
        Ok(())
    }

    fn tell_watchers(&mut self) {
        self.watchers.tell(self.status);
    }
}
