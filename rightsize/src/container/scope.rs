//! Which test or fixture the current thread works for.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use super::{ForkRecord, Instance};
use crate::BoxError;
use crate::cleanup::Common;
use crate::host::{Events, lock, runtime};

thread_local!(static CURRENT: RefCell<Option<Arc<Scope>>> = const { RefCell::new(None) });

/// A test's body or a fixture's start, with what it has started.
#[derive(Default)]
pub(crate) struct Scope {
    /// `None` for a test's body.
    pub(crate) fixture: Option<&'static str>,
    /// The module in which the fixture is declared.
    module: &'static str,
    /// Follows the fixture's name, as `[2]` does for a member of an array.
    position: String,
    pub(crate) expects_panic: bool,
    /// A member has that of its array.
    started: Arc<Started>,
}

#[derive(Default)]
struct Started {
    containers: Mutex<Vec<Arc<Instance>>>,
    commons: Mutex<Vec<Arc<Common>>>,
    forks: Mutex<Vec<Arc<ForkRecord>>>,
    events: Mutex<Vec<Arc<Events>>>,
}

impl Scope {
    pub(crate) fn of_fixture(module: &'static str, name: &'static str) -> Arc<Self> {
        Arc::new(Self { fixture: Some(name), module, ..Self::default() })
    }

    pub(crate) fn of_test(expects_panic: bool) -> Arc<Self> {
        Arc::new(Self { expects_panic, ..Self::default() })
    }

    /// For a member of an array that the current scope starts. Outside any, `None`.
    pub(crate) fn of_member(index: usize) -> Option<Arc<Self>> {
        let whole = Self::current()?;
        let (position, started) =
            (format!("{}[{index}]", whole.position), Arc::clone(&whole.started));
        Some(Arc::new(Self { position, started, ..*whole }))
    }

    pub(crate) fn current() -> Option<Arc<Self>> {
        // A handle in a thread-local is dropped when ours may be gone.
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    pub(crate) fn current_fixture() -> Option<&'static str> {
        Self::current()?.fixture
    }

    /// What messages call the containers that it starts.
    pub(super) fn label(&self) -> Option<String> {
        Some(format!("{}{}", self.fixture?, self.position))
    }

    /// Unlike its name, this is no other fixture's.
    pub(crate) fn current_fixture_path() -> Option<String> {
        let scope = Self::current()?;
        Some(format!("{}::{}", scope.module, scope.label()?))
    }

    pub(crate) fn enter(self: Arc<Self>) -> Entered {
        Entered(CURRENT.replace(Some(self)))
    }

    /// Is the current scope whenever `work` is polled.
    pub(crate) fn around<T>(
        scope: Option<Arc<Self>>,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        runtime::poll_within(move || scope.clone().map(Self::enter), work)
    }

    pub(super) fn add_container(&self, instance: Arc<Instance>) {
        if self.fixture.is_none() {
            instance.final_report.request();
        }
        lock(&self.started.containers).push(instance);
    }

    pub(crate) fn add_fork(&self, fork: Arc<ForkRecord>) {
        lock(&self.started.forks).push(fork);
    }

    pub(super) fn forks(&self) -> Vec<Arc<ForkRecord>> {
        lock(&self.started.forks).clone()
    }

    pub(super) fn add_events(&self, events: Arc<Events>) {
        lock(&self.started.events).push(events);
    }

    pub(crate) fn events(&self) -> Vec<Arc<Events>> {
        lock(&self.started.events).clone()
    }

    /// Has a test's report show what a fixture has started that the test started itself.
    pub(crate) fn include(&self, fixture: &Self) {
        // A fixture would count them as its own, and disturb the shared ones.
        if self.fixture.is_none() {
            fixture.containers().into_iter().for_each(|container| self.add_container(container));
            fixture.forks().into_iter().for_each(|fork| self.add_fork(fork));
            fixture.events().into_iter().for_each(|events| self.add_events(events));
        }
    }

    pub(crate) fn containers(&self) -> Vec<Arc<Instance>> {
        lock(&self.started.containers).clone()
    }

    /// The containers that are meant to keep running.
    pub(crate) fn servers(&self) -> Vec<Arc<Instance>> {
        let mut containers = self.containers();
        containers.retain(|it| !it.is_stopped() && !it.readiness.expects_exit());
        containers
    }

    pub(crate) fn add_common(&self, common: Arc<Common>) {
        lock(&self.started.commons).push(common);
    }

    /// Its networks and volumes.
    pub(crate) fn commons(&self) -> Vec<Arc<Common>> {
        lock(&self.started.commons).clone()
    }
}

/// Runs users' code in the caller's scope, on a thread where it may block.
pub(crate) fn run_user_code<
    T: Send + 'static,
    F: Future<Output = Result<T, BoxError>> + 'static,
>(
    code: impl FnOnce() -> F + Send + 'static,
) -> impl Future<Output = Result<T, BoxError>> + Send {
    let scope = Scope::current();
    runtime::run_on_user_thread(move || {
        Box::pin(async move {
            let _entered = scope.map(Scope::enter);
            code().await
        })
    })
}

/// Restores the thread's earlier scope on drop.
pub(crate) struct Entered(Option<Arc<Scope>>);

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}
