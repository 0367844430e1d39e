//! A container's status, and those who wait for it to change.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use super::wire::Caller;
use crate::State;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) state: State,
    /// The journal holds whole records up to here.
    pub(crate) journal_length: u64,
}

impl Status {
    pub(crate) const CREATED: Self = Self { state: State::Created, journal_length: 0 };

    pub(crate) fn is_alive(&self) -> bool {
        matches!(self.state, State::Running | State::Paused)
    }
}

/// The requests that every supervisor answers, with the [`Status`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Query {
    Now,
    /// Once the workload has exited or the journal is longer than this.
    Watch {
        past: u64,
    },
}

/// Queries that await their answer. They hold no thread, since most hang up before it is due.
#[derive(Default)]
pub(crate) struct Watchers(Vec<(u64, Caller)>);

impl Watchers {
    pub(crate) fn answer(&mut self, query: Query, caller: Caller, status: Status) {
        let Query::Watch { past } = query else { return caller.reply(Ok(status)) };
        self.0.retain(|(_, watcher)| !has_hung_up(watcher));
        self.0.push((past, caller));
        self.tell(status);
    }

    pub(crate) fn tell(&mut self, status: Status) {
        let is_due = |(past, _): &mut (u64, _)| !status.is_alive() || status.journal_length > *past;
        self.0.extract_if(.., is_due).for_each(|(_, watcher)| watcher.reply(Ok(status)));
    }
}

fn has_hung_up(caller: &Caller) -> bool {
    poll(&mut [PollFd::new(&caller.socket, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
}
