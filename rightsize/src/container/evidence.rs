//! What a failed test shows, and what `RIGHTSIZE_KEEP` keeps: its containers, forks and timelines.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::{ForkRecord, Instance, Scope};
use crate::host::{Events, runtime, settings};

const REREADING_PAUSE: Duration = Duration::from_millis(50);

/// A server that other tests keep busy never falls silent.
const MOST_REREADINGS: usize = 3;

#[derive(Clone, Default)]
pub(crate) struct Evidence {
    containers: Vec<Arc<Instance>>,
    forks: Vec<Arc<ForkRecord>>,
    timelines: Vec<Arc<Events>>,
}

/// What has become of something that a panic is dropping.
pub(crate) struct Fate {
    pub(crate) is_kept: bool,
}

impl Evidence {
    pub(crate) fn of<'a>(scopes: impl IntoIterator<Item = &'a Arc<Scope>>) -> Self {
        let mut evidence = Self::default();
        for scope in scopes {
            scope.containers().iter().for_each(|container| evidence.add_container(container));
            scope.forks().iter().for_each(|fork| evidence.add_fork(fork));
            scope.events().iter().for_each(|events| add_once(&mut evidence.timelines, events));
        }
        evidence
    }

    pub(super) fn of_container(container: &Arc<Instance>) -> Self {
        let mut evidence = Self::default();
        evidence.add_container(container);
        evidence
    }

    pub(crate) fn of_fork(fork: &Arc<ForkRecord>) -> Self {
        let mut evidence = Self::default();
        evidence.add_fork(fork);
        evidence
    }

    /// Prints each container's state and last lines, but for those about other tests' forks, and then
    /// the timelines.
    pub(crate) fn print(&self) {
        let Self { containers, forks, timelines } = self.clone();
        let reports = runtime::block_until_done(async move {
            join_all(containers.iter().map(|it| settled(|| it.report_on(&forks)))).await
        });
        reports.into_iter().flatten().flatten().for_each(|report| eprintln!("\n{report}"));
        timelines.iter().filter(|it| !it.is_empty()).for_each(|timeline| eprintln!("\n{timeline}"));
    }

    /// Leaves it all as `RIGHTSIZE_KEEP` asks, and prints the commands that lead there.
    pub(crate) fn keep(&self) {
        for container in self.containers.iter().filter(|it| it.keep_for_inspection()) {
            let (name, label) = (&container.spec.name, container.label());
            eprintln!(
                "\ncontainer `{name}` is kept until the next run or `rightsize prune`; \
                 to look into `{label}`:\n  rightsize exec {name} -- ls /"
            );
        }
        for fork in self.forks.iter().filter(|it| it.keep_for_inspection()) {
            let command = fork.client_command.as_ref().map(|it| format!("; to open it:\n  {it}"));
            let (name, server) = (&fork.name, fork.server.label());
            eprintln!("\nfork `{name}` of `{server}` is kept{}", command.unwrap_or_default());
        }
    }

    /// Under `#[rightsize::test]`, the report and the commands come at the test's end.
    pub(crate) fn after_panic(&self) -> Fate {
        let scope = Scope::current();
        let is_kept = settings().keep_failed && !scope.as_ref().is_some_and(|it| it.expects_panic);
        if scope.is_none() {
            self.print();
        }
        match scope {
            _ if !is_kept => {}
            Some(test) if test.fixture.is_none() => {
                self.containers.iter().for_each(|it| _ = it.keep_for_inspection());
                self.forks.iter().for_each(|it| _ = it.keep_for_inspection());
            }
            _ => self.keep(),
        }
        Fate { is_kept }
    }

    fn add_container(&mut self, container: &Arc<Instance>) {
        add_once(&mut self.containers, container);
        for events in container.ownership.network_events() {
            add_once(&mut self.timelines, &events);
        }
    }

    fn add_fork(&mut self, fork: &Arc<ForkRecord>) {
        self.add_container(&fork.server);
        add_once(&mut self.forks, fork);
    }
}

fn add_once<T>(list: &mut Vec<Arc<T>>, item: &Arc<T>) {
    if !list.iter().any(|known| Arc::ptr_eq(known, item)) {
        list.push(Arc::clone(item));
    }
}

/// The line that explains a failure may still be on its way from the server to the backend, and nothing
/// tells when it has arrived. So a report is read until it stays the same.
async fn settled<F: Future<Output: PartialEq>>(mut read: impl FnMut() -> F) -> F::Output {
    let mut report = read().await;
    for _ in 0..MOST_REREADINGS {
        tokio::time::sleep(REREADING_PAUSE).await;
        let newer = read().await;
        if newer == report {
            break;
        }
        report = newer;
    }
    report
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_report_has_the_lines_that_come_late_and_ends_though_more_keep_coming() {
        let mut late = ["early", "early, late", "early, late"].into_iter();
        assert_eq!(settled(|| ready(late.next().unwrap())).await, "early, late");
        let mut endless = 0..;
        assert_eq!(settled(|| ready(endless.next().unwrap())).await, MOST_REREADINGS);
    }
}
