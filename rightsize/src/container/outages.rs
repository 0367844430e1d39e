//! Halting, restarting, pausing and signalling.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rightsize_backends::{Backend, Failure, Signal, State};

use super::{Container, Instance, wait};
use crate::Result;
use crate::host::{runtime, scale_timeout};

/// Short, because a first process that has no handler ignores its stop signal.
const HALT_GRACE: Duration = Duration::from_secs(3);

impl Container {
    /// Ends its workload but keeps its files and host ports, for [`resume`](Self::resume).
    ///
    /// The workload gets the image's stop signal, and is killed 3 seconds later.
    ///
    /// On microsandbox the machine stays up until the removal, so its published ports accept
    /// connections and close them, and `resume` runs the workload on the same kernel.
    pub async fn halt(&self) -> Result<()> {
        self.ensure_restartable("halt")?;
        self.instance().halt(HALT_GRACE).await
    }

    /// Runs the workload of a halted or exited container again, and repeats its waits on the new
    /// output. Seeds are not repeated. A paused container is thawed.
    pub async fn resume(&self) -> Result<()> {
        self.ensure_restartable("resume")?;
        let instance = self.instance();
        match instance.state().await? {
            Some(State::Running) => return Ok(()),
            Some(State::Paused) => return self.unpause().await,
            _ => {}
        }
        instance.readiness.set_earlier_output(instance.output_lengths().await?);
        instance.change("resume", |backend, it| backend.start(&it.spec)).await?;
        instance.print_output_live();
        wait::until_ready(self).await
    }

    /// [Halts](Self::halt) and [resumes](Self::resume) it.
    pub async fn restart(&self) -> Result<()> {
        self.ensure_restartable("restart")?;
        self.halt().await?;
        self.resume().await
    }

    /// Freezes its processes. Connections stay open and get no answer.
    ///
    /// The native backend does so with `SIGSTOP`, since a freezer would need a cgroup.
    pub async fn pause(&self) -> Result<()> {
        self.set_paused("pause", true).await
    }

    /// Thaws its processes.
    pub async fn unpause(&self) -> Result<()> {
        self.set_paused("unpause", false).await
    }

    /// Sends a signal to its workload.
    ///
    /// On microsandbox it goes to the workload's whole process group.
    pub async fn signal(&self, signal: Signal) -> Result<()> {
        self.instance().ensure_not_shared("signal")?;
        self.instance()
            .change("signal", move |backend, it| backend.signal(&it.spec.name, signal))
            .await
    }

    async fn set_paused(&self, verb: &'static str, paused: bool) -> Result<()> {
        let instance = self.instance();
        instance.ensure_not_shared(verb)?;
        instance.connection.require(instance.backend().capabilities().pause, "pausing")?;
        let is_paused = match instance.state().await? {
            Some(State::Running) => false,
            Some(State::Paused) => true,
            _ => return Err(instance.not_running()),
        };
        if is_paused == paused {
            return Ok(());
        }
        instance.change(verb, move |backend, it| backend.set_paused(&it.spec.name, paused)).await
    }

    fn ensure_restartable(&self, verb: &'static str) -> Result<()> {
        let instance = self.instance();
        instance.ensure_not_shared(verb)?;
        instance.connection.require(instance.backend().capabilities().restart, "restarting")?;
        instance.ensure_present()
    }
}

type Call<'a> = BoxFuture<'a, Result<(), Failure>>;

impl Instance {
    pub(crate) async fn halt(self: &Arc<Self>, grace: Duration) -> Result<()> {
        let grace = scale_timeout(grace);
        self.change("halt", move |backend, it| backend.halt(&it.spec.name, grace)).await
    }

    /// Runs a call that changes the container to its end, and never beside its removal.
    async fn change(
        self: &Arc<Self>,
        verb: &'static str,
        call: impl for<'a> FnOnce(&'a dyn Backend, &'a Self) -> Call<'a> + Send + 'static,
    ) -> Result<()> {
        let instance = Arc::clone(self);
        runtime::run_to_completion(async move {
            let _operation = instance.lifecycle.begin_operation().await;
            instance.ensure_present()?;
            call(instance.backend(), &instance).await.map_err(|it| instance.failed(verb, it))
        })
        .await
    }
}
