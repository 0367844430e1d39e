//! Follows a log on Podman, whose own following can be trusted only while the workload runs.
//!
//! Podman 4.3 never ends it if the workload exits just as it begins. And soon after Podman has
//! found a container exited or paused, it drops some of the lines that it has yet to send.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, sleep, timeout};

use crate::drivers::docker::Docker;
use crate::drivers::docker::engine::Transport;
use crate::{Chunks, LogRange, Result};

/// How long Podman still sends every line after it has found that a container does not run.
const GRACE: Duration = Duration::from_millis(250);

/// How often we look at a container that says nothing.
const SILENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// With the count of pauses, since Podman may have seen one that we are too late to see.
    Running {
        pauses: u64,
    },
    /// Paused, or given time to stop. It may write more.
    Suspended,
    Over,
}

/// One start of a container's workload.
#[derive(Clone)]
pub(super) struct Workload {
    transport: Transport,
    pauses: Arc<AtomicU64>,
    container: String,
    /// Known from the first look. It tells this start from a later one.
    pid: Option<i64>,
    looked_at: Instant,
}

impl Workload {
    pub(super) fn new(engine: &Docker, container: &str) -> Self {
        Self {
            transport: engine.transport.clone(),
            pauses: Arc::clone(&engine.pauses),
            container: container.to_owned(),
            pid: None,
            looked_at: Instant::now(),
        }
    }

    /// Reads that each give the beginning of the log. The last gives all of it.
    pub(super) fn reads(
        self,
        read: impl Fn(LogRange) -> Chunks + Send + 'static,
    ) -> BoxStream<'static, Result<Chunks>> {
        let reads = self.phases().map_ok(move |(phase, workload)| match phase {
            Phase::Running { .. } => workload.while_in(phase, read(LogRange::Follow)),
            Phase::Suspended | Phase::Over => read(LogRange::All),
        });
        reads.boxed()
    }

    fn phases(self) -> BoxStream<'static, Result<(Phase, Self)>> {
        let next = |(mut workload, last): (Self, Option<Phase>)| async move {
            if last == Some(Phase::Over) {
                return Ok(None);
            }
            let mut phase = workload.phase().await?;
            while phase == Phase::Suspended && last == Some(phase) {
                sleep(GRACE).await;
                phase = workload.phase().await?;
            }
            Ok(Some(((phase, workload.clone()), (workload, Some(phase)))))
        };
        stream::try_unfold((self, None), next).boxed()
    }

    async fn phase(&mut self) -> Result<Phase> {
        self.looked_at = Instant::now();
        let pauses = self.pauses.load(Relaxed);
        let state = self.transport.container(&self.container).await?.state;
        Ok(match &*state.status {
            _ if *self.pid.get_or_insert(state.pid) != state.pid => Phase::Over,
            "running" => Phase::Running { pauses },
            "paused" | "stopping" => Phase::Suspended,
            _ => Phase::Over,
        })
    }

    /// Passes on only what Podman has sent before it could begin to drop lines.
    fn while_in(self, phase: Phase, live: Chunks) -> Chunks {
        let next = move |(mut workload, mut live): (Self, Chunks)| async move {
            loop {
                let arrival = timeout(SILENCE, live.try_next()).await;
                let is_in_doubt = workload.looked_at.elapsed() >= GRACE;
                if is_in_doubt && workload.phase().await? != phase {
                    return Ok(None);
                }
                if let Ok(chunk) = arrival {
                    return Ok(chunk?.map(|chunk| (chunk, (workload, live))));
                }
            }
        };
        stream::try_unfold((self, live), next).boxed()
    }
}
