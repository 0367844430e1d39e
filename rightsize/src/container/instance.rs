//! One container on the backend, and who removes it.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rightsize_backends::{Backend, ContainerSpec, Failure, FailureKind, State};

use crate::cleanup::{Kind, Ledger};
use crate::connection::Connection;
use crate::engine::{self, lock};
use crate::error::last_lines;
use crate::network::Membership;
use crate::run::Run;
use crate::scope::Scope;
use crate::settings::settings;
use crate::timings::{self, Phase};
use crate::wait::Readiness;
use crate::{Error, Result, diagnostics, files};

/// After this an engine that hangs is left to the keeper.
const REMOVAL_LIMIT: Duration = Duration::from_secs(120);

/// Who removes a container.
#[derive(Clone)]
pub(crate) enum Tenure {
    /// Its handles do. The process's ledger lists it, unless it is on its way to being reused.
    Owned,
    /// Whoever reaps this ledger does.
    Listed(Ledger),
    /// Nobody here does: it is reused, or not ours at all.
    Free,
}

/// What all handles and background tasks of a container share. Dropping it removes nothing.
pub(crate) struct Instance {
    pub(crate) connection: &'static Connection,
    pub(crate) spec: ContainerSpec,
    /// The image as the user wrote it.
    pub(crate) image: String,
    pub(crate) readiness: Readiness,
    /// Held while the backend creates, starts, halts or removes it.
    pub(crate) operation: tokio::sync::Mutex<()>,
    /// The bytes that each stream had before the latest start.
    pub(crate) earlier_output: Mutex<[u64; 2]>,
    pub(crate) membership: Mutex<Option<Membership>>,
    pub(crate) tenure: Mutex<Tenure>,
    pub(crate) shared: AtomicBool,
    pub(crate) was_captured: AtomicBool,
    fixture: Option<&'static str>,
    stopped: AtomicBool,
    /// Set for a container that a test's body started, which is gone before the test's result is
    /// known.
    last_words: OnceLock<Mutex<Option<String>>>,
}

impl Instance {
    pub(crate) fn new(
        connection: &'static Connection,
        spec: ContainerSpec,
        image: String,
        readiness: Readiness,
        tenure: Tenure,
    ) -> Arc<Self> {
        Arc::new(Self {
            connection,
            spec,
            image,
            readiness,
            operation: tokio::sync::Mutex::default(),
            earlier_output: Mutex::default(),
            membership: Mutex::default(),
            tenure: Mutex::new(tenure),
            shared: AtomicBool::new(false),
            was_captured: AtomicBool::new(false),
            fixture: Scope::current().and_then(|scope| scope.fixture),
            stopped: AtomicBool::new(false),
            last_words: OnceLock::new(),
        })
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        &*self.connection.backend
    }

    /// What messages call it: its fixture's name, if it has one.
    pub(crate) fn label(&self) -> String {
        self.fixture.unwrap_or(&self.spec.name).to_owned()
    }

    /// Its row in the timings.
    pub(crate) fn account(&self) -> &str {
        self.fixture.unwrap_or(&self.image)
    }

    /// Makes a ready container known to the diagnostics and to the current test.
    pub(crate) fn announce(self: &Arc<Self>) {
        diagnostics::list(self);
        if let Some(scope) = Scope::current() {
            if scope.fixture.is_none() {
                self.last_words.get_or_init(Mutex::default);
            }
            scope.add_container(Arc::clone(self));
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub(crate) fn not_running(&self) -> Error {
        Error::NotRunning { container: self.label() }
    }

    pub(crate) fn ensure_present(&self) -> Result<()> {
        if self.is_stopped() { Err(self.not_running()) } else { Ok(()) }
    }

    pub(crate) async fn state(self: &Arc<Self>) -> Result<Option<State>> {
        if self.is_stopped() {
            return Ok(None);
        }
        let instance = Arc::clone(self);
        let state = engine::run(async move { instance.backend().state(&instance.spec.name).await });
        state.await.map_err(|failure| self.failed("inspect", failure))
    }

    /// Lets a checkpoint end first, for which a backend may have paused it.
    pub(crate) async fn ensure_running(self: &Arc<Self>) -> Result<()> {
        self.ensure_present()?;
        let instance = Arc::clone(self);
        // On the engine, so that a caller who stops polling does not keep the lock.
        let state = engine::run(async move {
            let _operation = instance.operation.lock().await;
            instance.state().await
        });
        if state.await? == Some(State::Running) { Ok(()) } else { Err(self.not_running()) }
    }

    pub(crate) fn ensure_exclusive(&self, operation: &'static str) -> Result<()> {
        match self.shared.load(Relaxed) {
            true => Err(Error::Shared { container: self.label(), operation }),
            false => Ok(()),
        }
    }

    /// `verb` completes "cannot … container".
    pub(crate) fn failed(&self, verb: impl Display, failure: Failure) -> Error {
        match failure.kind {
            FailureKind::NotRunning | FailureKind::NotFound => self.not_running(),
            _ => self.blame(verb, failure),
        }
    }

    /// Like [`failed`](Self::failed), for calls where something else may be what is not found.
    pub(crate) fn blame(&self, verb: impl Display, failure: Failure) -> Error {
        let operation = format!("{verb} container `{}` ({})", self.label(), self.image);
        self.connection.failed(operation, failure)
    }

    /// Ends every handle's use of it, and removes it if it is theirs. Runs on the engine.
    pub(crate) async fn stop(self: Arc<Self>) -> Result<()> {
        if let Some(last_words) = self.last_words.get()
            && !self.is_stopped()
        {
            let report = self.report().await;
            *lock(last_words) = report;
        }
        self.stopped.store(true, Relaxed);
        diagnostics::unlist(&self);
        let _operation = self.operation.lock().await;
        if !matches!(*lock(&self.tenure), Tenure::Owned) {
            return Ok(());
        }
        timings::measure(self.account(), Phase::Teardown, self.remove()).await
    }

    async fn remove(&self) -> Result<()> {
        let name = &self.spec.name;
        let removal =
            tokio::time::timeout(settings().scaled(REMOVAL_LIMIT), self.backend().remove(name));
        let removed = removal.await.unwrap_or_else(|_| Err(Failure::other("the backend hangs")));
        removed.map_err(|failure| self.blame("remove", failure))?;
        *lock(&self.tenure) = Tenure::Free;
        let staged = name.clone();
        engine::blocking(move || files::unstage(&staged)).await;
        Ledger::of_process().remove(Kind::Container, name);
        let membership = lock(&self.membership).take();
        match membership {
            Some(membership) => membership.leave().await,
            None => Ok(()),
        }
    }

    /// Leaves its removal to the end of the run.
    pub(crate) fn give_to_run(&self, run: &Run) -> Result<()> {
        if let Some(membership) = &*lock(&self.membership) {
            membership.give_to_run(self.connection, run)?;
        }
        if matches!(*lock(&self.tenure), Tenure::Owned) {
            self.hand_over(Ledger::of_run(run))?;
            timings::left_to_keeper(self.account(), &self.spec.name);
        }
        Ok(())
    }

    /// Leaves it for `RIGHTSIZE_KEEP`, and says so in the test's output.
    pub(crate) fn keep(&self) {
        let heir = Ledger::for_inspection(self.connection);
        if let Some(membership) = &*lock(&self.membership) {
            let _ = membership.network.spare(self.connection, &heir);
        }
        if !self.is_stopped() && self.hand_over(heir).is_ok() {
            let name = &self.spec.name;
            eprintln!("container `{name}` is kept until the next run or `rightsize prune`");
        }
    }

    fn hand_over(&self, heir: Ledger) -> Result<()> {
        let mut tenure = lock(&self.tenure);
        let ledger = match &*tenure {
            Tenure::Owned => Ledger::of_process(),
            Tenure::Listed(ledger) => ledger.clone(),
            Tenure::Free => return Ok(()),
        };
        ledger.hand_over(&heir, self.connection, Kind::Container, &self.spec.name)?;
        *tenure = Tenure::Listed(heir);
        Ok(())
    }

    /// What a failed test shows of it.
    pub(crate) async fn report(self: &Arc<Self>) -> Option<String> {
        if self.is_stopped() {
            return lock(self.last_words.get()?).clone();
        }
        let (state, tail) = tokio::join!(self.state(), self.tail());
        let state = match state {
            Ok(Some(State::Exited(exit))) => format!("has exited with code {}", exit.code),
            Ok(Some(State::Paused)) => "is paused".to_owned(),
            Ok(Some(_)) => "is running".to_owned(),
            Ok(None) => "has been removed".to_owned(),
            Err(_) => "cannot be inspected".to_owned(),
        };
        let output = tail.map(|lines| last_lines(&lines)).unwrap_or_default();
        Some(format!("container `{}` ({}) {state}{output}", self.label(), self.image))
    }
}
