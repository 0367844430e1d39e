//! What a failed test shows, and what `RIGHTSIZE_KEEP` keeps: its containers, forks and timelines.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{ForkRecord, Instance, Scope};
use crate::host::{Events, runtime, settings};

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
            join_all(containers.iter().map(|container| container.report_on(&forks))).await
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
