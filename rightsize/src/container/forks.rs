//! A test's forks on a server.

use std::sync::{Arc, OnceLock};

use super::Instance;

/// Gives the name of the fork that a line is about.
pub(crate) type ForkInLog = fn(&str) -> Option<&str>;

/// What a report needs to know of a fork. It does not keep the fork alive.
pub(crate) struct ForkRecord {
    pub(super) server: Arc<Instance>,
    pub(crate) name: String,
    pub(super) fork_in_log: ForkInLog,
    pub(super) client_command: Option<String>,
    /// Whichever is decided first.
    destiny: OnceLock<Destiny>,
}

#[derive(PartialEq)]
enum Destiny {
    Removed,
    Kept,
}

impl ForkRecord {
    pub(crate) fn new(
        server: &Arc<Instance>,
        name: String,
        fork_in_log: ForkInLog,
        client_command: Option<String>,
    ) -> Arc<Self> {
        let (server, destiny) = (Arc::clone(server), OnceLock::new());
        Arc::new(Self { server, name, fork_in_log, client_command, destiny })
    }

    /// False if it is kept.
    pub(crate) fn begin_removal(&self) -> bool {
        *self.destiny.get_or_init(|| Destiny::Removed) == Destiny::Removed
    }

    /// False if it is too late for that.
    pub(super) fn keep_for_inspection(&self) -> bool {
        !self.server.is_stopped() && *self.destiny.get_or_init(|| Destiny::Kept) == Destiny::Kept
    }
}
