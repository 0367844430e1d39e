//! Which of a container's lines a report shows.

use std::collections::VecDeque;
use std::sync::Arc;

use super::logs::{TAIL_LINES, shortened};
use super::{ForkInLog, ForkRecord, Instance};

/// How far back a fork's lines are looked for, among those of all tests that share its server.
const LINES_SEARCHED: usize = 100_000;

/// The last lines about the test's forks, and the last about no fork at all. Neither kind pushes the
/// other out.
pub(super) struct ReportLines {
    /// The server's lines begin with the last one that has this text.
    report_start: Option<String>,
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

impl ReportLines {
    /// Unless one of `forks` is on `server`, each line counts as the server's.
    pub(super) fn of(server: &Arc<Instance>, forks: &[Arc<ForkRecord>]) -> Self {
        let forks = forks.iter().filter(|fork| Arc::ptr_eq(&fork.server, server));
        let no_fork: ForkInLog = |_| None;
        let fork_in_log = forks.clone().next().map_or(no_fork, |fork| fork.fork_in_log);
        let names = forks.map(|fork| fork.name.clone()).collect();
        Self::new(names, fork_in_log, server.presentation.report_start.clone())
    }

    fn new(names: Vec<String>, fork_in_log: ForkInLog, report_start: Option<String>) -> Self {
        let (own, general) = Default::default();
        let subject = Subject::Server;
        Self { report_start, names, fork_in_log, own, general, lines_seen: 0, subject }
    }

    /// How many of the output's last lines it needs to be given.
    pub(super) fn lines_needed(&self) -> usize {
        if self.names.is_empty() { TAIL_LINES } else { LINES_SEARCHED }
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
            Subject::Server => {
                if self.report_start.as_ref().is_some_and(|start| line.contains(start)) {
                    self.general.clear();
                }
                &mut self.general
            }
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

    fn of_fork_a() -> ReportLines {
        ReportLines::new(
            vec!["a".to_owned()],
            |line| line.strip_prefix("fork "),
            Some("set up".into()),
        )
    }

    #[test]
    fn the_set_up_is_left_out_but_a_forks_own_lines_never_are() {
        let mut tail = of_fork_a();
        ["initdb", "fork a", "is set up", "crash"].into_iter().for_each(|line| tail.push(line));
        assert_eq!(tail.into_lines(), ["fork a", "is set up", "crash"]);
    }

    #[test]
    fn a_forks_lines_outlast_any_number_of_others() {
        let mut tail = of_fork_a();
        let noise = ["fork b", "\tof b", "server"].repeat(TAIL_LINES * 2);
        ["first", "fork a", "\tof a"].into_iter().chain(noise).for_each(|line| tail.push(line));
        assert_eq!(
            tail.into_lines(),
            [vec!["fork a", "\tof a"], vec!["server"; TAIL_LINES]].concat()
        );
    }
}
