//! A test's forks on a server, and which of the server's lines are about them.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::Instance;
use super::logs::{TAIL_LINES, shortened};

/// Gives the name of the fork that a line is about.
pub(crate) type ForkInLog = fn(&str) -> Option<&str>;

/// What a report needs to know of a fork. It does not keep the fork alive.
pub(crate) struct ForkRecord {
    pub(super) server: Arc<Instance>,
    pub(crate) name: String,
    fork_in_log: ForkInLog,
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

/// The last lines about some forks, and the last about no fork at all. Neither kind pushes the other out.
pub(super) struct ForkTail {
    names: Vec<String>,
    fork_in_log: ForkInLog,
    /// Each line has its number, by which the two kinds are merged.
    own: VecDeque<(usize, String)>,
    general: VecDeque<(usize, String)>,
    lines_seen: usize,
    subject: Subject,
}

#[derive(Clone, Copy)]
enum Subject {
    OwnFork,
    OtherFork,
    Server,
}

impl ForkTail {
    /// `None` unless one of `forks` is on `server`.
    pub(super) fn of(server: &Arc<Instance>, forks: &[Arc<ForkRecord>]) -> Option<Self> {
        let forks = forks.iter().filter(|fork| Arc::ptr_eq(&fork.server, server));
        let fork_in_log = forks.clone().next()?.fork_in_log;
        Some(Self::new(forks.map(|fork| fork.name.clone()).collect(), fork_in_log))
    }

    fn new(names: Vec<String>, fork_in_log: ForkInLog) -> Self {
        let (own, general) = Default::default();
        Self { names, fork_in_log, own, general, lines_seen: 0, subject: Subject::Server }
    }

    pub(super) fn push(&mut self, line: &str) {
        // An indented line goes on with the one before it.
        if !line.starts_with(['\t', ' ']) {
            self.subject = match (self.fork_in_log)(line) {
                Some(fork) if self.names.iter().any(|name| name == fork) => Subject::OwnFork,
                Some(_) => Subject::OtherFork,
                None => Subject::Server,
            };
        }
        let lines = match self.subject {
            Subject::OwnFork => &mut self.own,
            Subject::Server => &mut self.general,
            Subject::OtherFork => return,
        };
        if lines.len() == TAIL_LINES {
            lines.pop_front();
        }
        lines.push_back((self.lines_seen, shortened(line)));
        self.lines_seen += 1;
    }

    pub(super) fn into_lines(self) -> Vec<String> {
        let mut lines: Vec<_> = self.own.into_iter().chain(self.general).collect();
        lines.sort();
        lines.into_iter().map(|(_, line)| line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forks_lines_outlast_any_number_of_others() {
        let mut tail = ForkTail::new(vec!["a".to_owned()], |line| line.strip_prefix("fork "));
        let noise = ["fork b", "\tof b", "server"].repeat(TAIL_LINES * 2);
        ["first", "fork a", "\tof a"].into_iter().chain(noise).for_each(|line| tail.push(line));
        assert_eq!(
            tail.into_lines(),
            [vec!["fork a", "\tof a"], vec!["server"; TAIL_LINES]].concat()
        );
    }
}
