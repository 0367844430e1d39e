//! Which test or fixture the current thread works for.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use super::Instance;
use crate::host::{lock, runtime};
use crate::{BoxError, Network};

thread_local!(static CURRENT: RefCell<Option<Arc<Scope>>> = const { RefCell::new(None) });

/// A test's body or a fixture's start, with what it has started.
#[derive(Default)]
pub(crate) struct Scope {
    /// `None` for a test's body.
    pub(crate) fixture: Option<&'static str>,
    /// The module in which the fixture is declared.
    module: &'static str,
    pub(crate) expects_panic: bool,
    containers: Mutex<Vec<Arc<Instance>>>,
    networks: Mutex<Vec<Network>>,
}

impl Scope {
    pub(crate) fn of_fixture(module: &'static str, name: &'static str) -> Arc<Self> {
        Arc::new(Self { fixture: Some(name), module, ..Self::default() })
    }

    pub(crate) fn of_test(expects_panic: bool) -> Arc<Self> {
        Arc::new(Self { expects_panic, ..Self::default() })
    }

    pub(crate) fn current() -> Option<Arc<Self>> {
        // A handle in a thread-local is dropped when ours may be gone.
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    pub(crate) fn current_fixture() -> Option<&'static str> {
        Self::current()?.fixture
    }

    /// Unlike its name, this is no other fixture's.
    pub(crate) fn current_fixture_path() -> Option<String> {
        let scope = Self::current()?;
        Some(format!("{}::{}", scope.module, scope.fixture?))
    }

    pub(crate) fn enter(self: Arc<Self>) -> Entered {
        Entered(CURRENT.replace(Some(self)))
    }

    pub(super) fn add_container(&self, instance: Arc<Instance>) {
        lock(&self.containers).push(instance);
    }

    pub(crate) fn containers(&self) -> Vec<Arc<Instance>> {
        lock(&self.containers).clone()
    }

    /// The containers that are meant to keep running.
    pub(crate) fn servers(&self) -> Vec<Arc<Instance>> {
        let mut containers = self.containers();
        containers.retain(|it| !it.is_stopped() && !it.readiness.expects_exit());
        containers
    }

    pub(crate) fn add_network(&self, network: Network) {
        lock(&self.networks).push(network);
    }

    pub(crate) fn networks(&self) -> Vec<Network> {
        lock(&self.networks).clone()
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
