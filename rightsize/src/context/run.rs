//! The run: everything that one `cargo test` or `cargo nextest run` starts.

use std::path::PathBuf;
use std::time::Duration;

use super::{Connection, context};
use crate::host::process::Process;
use crate::host::{self, Reaper, json, settings};

/// Another machine's run cannot be seen, so it counts as alive for this long.
pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(7 * 24 * 3600);

/// A run that spans processes, and has a keeper to end it.
pub(crate) struct Run {
    pub(crate) id: String,
}

impl Run {
    /// `None` where this process is a run of its own.
    pub(crate) fn current(connection: &Connection) -> Option<Self> {
        let runner = context().runner().filter(|_| settings().reaper == Reaper::Keeper)?;
        Some(Self { id: Self::id_of(runner, connection, "shared") })
    }

    /// Eight hexadecimal digits on which all of `owner`'s descendants agree.
    pub(crate) fn id_of(owner: &Process, connection: &Connection, purpose: &str) -> String {
        let endpoint = connection.backend.endpoint();
        json::digest(&(owner.pid, &owner.stamp, connection.name, endpoint, purpose))[..8].to_owned()
    }

    /// Where the run's processes leave things for one another.
    pub(crate) fn directory(&self) -> PathBuf {
        Self::directory_of(&self.id)
    }

    pub(crate) fn directory_of(run_id: &str) -> PathBuf {
        host::cache_dir().join("shared").join(run_id)
    }
}

/// The nearest runner among this process's ancestors. The direct parent may be a wrapper.
pub(super) fn find_runner() -> Option<Process> {
    Process::current()?.ancestors().find(|it| matches!(&*it.name, "cargo" | "cargo-nextest"))
}
