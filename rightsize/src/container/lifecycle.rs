//! Whether a container runs, and its removal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rightsize_backends::{Failure, State};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

use super::{Container, Instance, Owner, diagnostics};
use crate::Result;
use crate::cleanup::{self, Kind, Ledger};
use crate::host::timings::Phase;
use crate::host::{self, runtime, scale_timeout, timings};

/// After this a backend that hangs is left to the keeper.
const REMOVAL_LIMIT: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct Lifecycle {
    operation: Mutex<()>,
    is_stopped: AtomicBool,
    /// Whether it has nothing of the machine's that others could want, nor a way to reach them.
    pub(crate) is_self_contained: AtomicBool,
    /// Whether it is a fixture whose test has ended.
    pub(crate) is_past_its_test: AtomicBool,
    /// Whether a checkpoint of it was ever taken, for which a backend may pause it.
    pub(super) was_captured: AtomicBool,
    pub(super) failed_commands: AtomicUsize,
}

impl Lifecycle {
    /// How many of the commands that this process has run in it have failed.
    pub(crate) fn failed_commands(&self) -> usize {
        self.failed_commands.load(Relaxed)
    }

    /// Held while the backend creates, starts, halts, captures or removes the container.
    pub(crate) async fn begin_operation(&self) -> MutexGuard<'_, ()> {
        self.operation.lock().await
    }
}

impl Container {
    /// Removes the container, for every clone. A second call does nothing.
    ///
    /// A [reused](crate::ContainerBuilder::with_reuse) container goes on running.
    ///
    /// On Kubernetes it returns when the pod has left the API and its ports are closed. Its
    /// processes die moments later.
    #[doc(alias = "rm")]
    pub async fn stop(&self) -> Result<()> {
        self.instance().ensure_not_shared("stop")?;
        runtime::run_to_completion(Arc::clone(self.instance()).stop()).await
    }

    /// Whether its workload runs: it has not exited, and is not halted, paused or stopped.
    pub async fn is_running(&self) -> Result<bool> {
        Ok(self.instance().state().await? == Some(State::Running))
    }

    /// Waits, without a time limit, for its workload to exit, and gives the exit code.
    ///
    /// microsandbox does not say which signal has killed a workload. There the code is right for a
    /// crash and for a signal that rightsize sent within the last 10 seconds, and is otherwise 137.
    #[doc(alias = "exit_code")]
    pub async fn wait_for_exit(&self) -> Result<i32> {
        let instance = Arc::clone(self.instance());
        instance.ensure_present()?;
        let exit =
            runtime::run_cancellable(
                async move { instance.backend().wait(&instance.spec.name).await },
            );
        Ok(exit.await.map_err(|failure| self.instance().failed("wait for", failure))?.code)
    }
}

impl Instance {
    pub(crate) fn is_stopped(&self) -> bool {
        self.lifecycle.is_stopped.load(Relaxed)
    }

    pub(crate) fn ensure_present(&self) -> Result<()> {
        if self.is_stopped() { Err(self.not_running()) } else { Ok(()) }
    }

    pub(crate) async fn state(self: &Arc<Self>) -> Result<Option<State>> {
        if self.is_stopped() {
            return Ok(None);
        }
        let instance = Arc::clone(self);
        let state = async move { instance.backend().state(&instance.spec.name).await };
        runtime::run_cancellable(state).await.map_err(|failure| self.failed("inspect", failure))
    }

    /// Whether it is gone, or has exited when it was meant to keep running.
    pub(crate) async fn has_died(self: &Arc<Self>) -> bool {
        match self.state().await {
            Ok(Some(State::Exited(exit))) => !(self.readiness.may_complete && exit.code == 0),
            state => matches!(state, Ok(None)),
        }
    }

    /// Lets a checkpoint end first, for which a backend may have paused it.
    pub(crate) async fn ensure_running(self: &Arc<Self>) -> Result<()> {
        self.ensure_present()?;
        let instance = Arc::clone(self);
        // On the I/O runtime, so that a caller who stops polling does not keep the lock.
        let state = runtime::run_cancellable(async move {
            let _operation = instance.lifecycle.begin_operation().await;
            instance.state().await
        });
        if state.await? == Some(State::Running) { Ok(()) } else { Err(self.not_running()) }
    }

    /// Ends every handle's use of it, and removes it if it is theirs. Runs on the I/O runtime.
    pub(crate) async fn stop(self: Arc<Self>) -> Result<()> {
        let Some(_operation) = self.end_use().await else { return Ok(()) };
        self.timed_removal().await
    }

    /// Whether nobody could tell that it is removed a little later.
    pub(crate) fn may_linger(&self) -> bool {
        let Lifecycle { is_self_contained, is_past_its_test, .. } = &self.lifecycle;
        is_self_contained.load(Relaxed)
            && is_past_its_test.load(Relaxed)
            && self.ownership.has_nothing_in_common_with_other_tests()
    }

    /// Like [`stop`](Self::stop), but it does not wait for the backend.
    pub(crate) async fn stop_soon(self: Arc<Self>) {
        let Some(_operation) = self.end_use().await else { return };
        self.ownership.disown();
        let instance = Arc::clone(&self);
        let removal = async move {
            // It stays in the ledger, for the exit and the keeper.
            if let Err(error) = instance.timed_removal().await {
                host::say(&error.to_string());
            }
        };
        cleanup::defer(self.spec.name.clone(), removal).await;
    }

    /// Gives the lock on operations if the container is for its handles to remove.
    async fn end_use(self: &Arc<Self>) -> Option<MutexGuard<'_, ()>> {
        // Locked first, so that whoever finds it stopped waits for its report.
        let mut final_report = self.final_report.text.lock().await;
        let was_stopped = self.lifecycle.is_stopped.swap(true, Relaxed);
        diagnostics::RUNNING.remove(self);
        let operation = self.lifecycle.begin_operation().await;
        if !was_stopped {
            *final_report = self.read_last_output().await;
        }
        matches!(self.ownership.owner(), Owner::Handles).then_some(operation)
    }

    async fn timed_removal(&self) -> Result<()> {
        timings().measure(&self.presentation.timings_row, Phase::Teardown, self.remove()).await
    }

    async fn remove(&self) -> Result<()> {
        let name = &self.spec.name;
        let removed = timeout(scale_timeout(REMOVAL_LIMIT), self.backend().remove(name)).await;
        let removed = removed.unwrap_or_else(|_| Err(Failure::other("the backend hangs")));
        removed.map_err(|failure| self.backend_error("remove", failure))?;
        self.ownership.disown();
        let (connection, staged) = (self.connection, name.clone());
        runtime::run_blocking(move || connection.remove_staged(&staged)).await;
        Ledger::of_process().remove(Kind::Container, name);
        self.ownership.let_go().await
    }
}
