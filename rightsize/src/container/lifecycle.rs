//! Stopping, halting, pausing and waiting.

use std::sync::Arc;
use std::time::Duration;

use rightsize_backends::{Backend, Failure, State};

use super::{Container, Instance};
use crate::engine::{self, lock};
use crate::settings::settings;
use crate::{Result, Signal, Wait, wait};

/// Short, because a first process that has no handler ignores its stop signal.
const HALT_GRACE: Duration = Duration::from_secs(3);

impl Container {
    /// Removes the container, for every clone. A second call does nothing.
    ///
    /// A [reused](crate::ContainerBuilder::with_reuse) container goes on running.
    #[doc(alias = "rm")]
    pub async fn stop(&self) -> Result<()> {
        self.instance().ensure_exclusive("stop")?;
        engine::finish(Arc::clone(self.instance()).stop()).await
    }

    /// Whether its workload runs: it has not exited, and is not halted, paused or stopped.
    pub async fn is_running(&self) -> Result<bool> {
        Ok(self.instance().state().await? == Some(State::Running))
    }

    /// Waits, without a time limit, for its workload to exit, and gives the exit code.
    #[doc(alias = "exit_code")]
    pub async fn wait_for_exit(&self) -> Result<i32> {
        let instance = Arc::clone(self.instance());
        instance.ensure_present()?;
        let exit = engine::run(async move { instance.backend().wait(&instance.spec.name).await });
        Ok(exit.await.map_err(|failure| self.instance().failed("wait for", failure))?.code)
    }

    /// Waits for a condition, for as long as the startup timeout or [`Wait::within`] allows.
    pub async fn wait_for(&self, wait: Wait) -> Result<()> {
        self.instance().ensure_present()?;
        wait::pass(self, vec![wait]).await
    }

    /// Ends its workload but keeps its files and host ports, for [`resume`](Self::resume).
    ///
    /// The workload gets the image's stop signal, and is killed 3 seconds later.
    pub async fn halt(&self) -> Result<()> {
        self.ensure_restartable("halt")?;
        self.instance().halt(HALT_GRACE).await
    }

    /// Runs the workload of a halted or exited container again, and repeats its waits on the new
    /// output. Seeds are not repeated.
    pub async fn resume(&self) -> Result<()> {
        self.ensure_restartable("resume")?;
        let instance = self.instance();
        if matches!(instance.state().await?, Some(State::Running | State::Paused)) {
            return Ok(());
        }
        let earlier_output = instance.output_lengths().await?;
        *lock(&instance.earlier_output) = earlier_output;
        instance.change("resume", |backend, it| backend.start(&it.spec)).await?;
        wait::until_ready(self).await
    }

    /// [Halts](Self::halt) and [resumes](Self::resume) it.
    pub async fn restart(&self) -> Result<()> {
        self.ensure_restartable("restart")?;
        self.halt().await?;
        self.resume().await
    }

    /// Freezes its processes. Connections stay open and get no answer.
    pub async fn pause(&self) -> Result<()> {
        self.set_paused("pause", true).await
    }

    /// Thaws its processes.
    pub async fn unpause(&self) -> Result<()> {
        self.set_paused("unpause", false).await
    }

    /// Sends a signal to its workload.
    pub async fn signal(&self, signal: Signal) -> Result<()> {
        self.instance()
            .change("signal", move |backend, it| backend.signal(&it.spec.name, signal))
            .await
    }

    async fn set_paused(&self, verb: &'static str, paused: bool) -> Result<()> {
        let instance = self.instance();
        instance.ensure_exclusive(verb)?;
        instance.connection.require(instance.backend().capabilities().pause, "pausing")?;
        match instance.state().await? {
            Some(state @ (State::Running | State::Paused))
                if (state == State::Paused) == paused =>
            {
                Ok(())
            }
            Some(State::Running | State::Paused) => {
                instance
                    .change(verb, move |backend, it| backend.set_paused(&it.spec.name, paused))
                    .await
            }
            _ => Err(instance.not_running()),
        }
    }

    fn ensure_restartable(&self, verb: &'static str) -> Result<()> {
        let instance = self.instance();
        instance.ensure_exclusive(verb)?;
        instance.connection.require(instance.backend().capabilities().restart, "restarting")?;
        instance.ensure_present()
    }
}

type Call<'a> = futures_util::future::BoxFuture<'a, Result<(), Failure>>;

impl Instance {
    pub(crate) async fn halt(self: &Arc<Self>, grace: Duration) -> Result<()> {
        let grace = settings().scaled(grace);
        self.change("halt", move |backend, it| backend.halt(&it.spec.name, grace)).await
    }

    /// Runs a call that changes the container to its end, and never beside its removal.
    async fn change(
        self: &Arc<Self>,
        verb: &'static str,
        call: impl for<'a> FnOnce(&'a dyn Backend, &'a Self) -> Call<'a> + Send + 'static,
    ) -> Result<()> {
        let instance = Arc::clone(self);
        engine::finish(async move {
            let _operation = instance.operation.lock().await;
            instance.ensure_present()?;
            call(instance.backend(), &instance).await.map_err(|it| instance.failed(verb, it))
        })
        .await
    }
}
