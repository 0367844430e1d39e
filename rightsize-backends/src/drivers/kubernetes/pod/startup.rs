//! Waiting for a new pod, and saying promptly why it will never start.

use std::time::Duration;

use tokio::time::timeout;

use super::manifest::WORKLOAD;
use super::status::{Container, Pod};
use crate::drivers::kubernetes::Kubernetes;
use crate::drivers::kubernetes::cluster::settings::PREFIX;
use crate::host::scale_timeout;
use crate::{Failure, FailureKind, Result};

/// Long enough to pull a large image. It ends a wait that the cluster gives no reason for.
const START_LIMIT: Duration = Duration::from_secs(600);

/// How a node says that its own limit, the registry's or the network has cut a pull short.
const PASSING: [&str; 5] =
    ["qps exceeded", "too many requests", "toomanyrequests", "unexpected eof", "connection reset"];

impl Kubernetes {
    /// Waits until `is_reached`. A failure carries the pod's events.
    pub(crate) async fn await_stage(
        &self,
        name: &str,
        is_reached: impl Fn(&Pod) -> bool + Sync,
    ) -> Result<Pod> {
        let limit = scale_timeout(START_LIMIT);
        let stuck = |_| Err(Failure::other(format!("the pod is stuck after {limit:?}")));
        match timeout(limit, self.reach(name, is_reached)).await.unwrap_or_else(stuck) {
            Ok(pod) => Ok(pod),
            Err(mut failure) => {
                if let Ok(pod) = self.api.pod(name).await
                    && let Some(events) = self.api.events(&pod).await
                {
                    failure.message += &format!("\n{events}");
                }
                Err(failure)
            }
        }
    }

    async fn reach(&self, name: &str, is_reached: impl Fn(&Pod) -> bool + Sync) -> Result<Pod> {
        loop {
            let has_news = |pod: &Pod| {
                obstacle(pod).is_some() || pod.unschedulable().is_some() || is_reached(pod)
            };
            let pod = self.api.watch(name, |pod| has_news(pod).then(|| pod.clone())).await?;
            let Some(shortage) = pod.unschedulable() else {
                return obstacle(&pod).map_or(Ok(pod), Err);
            };
            // Another test's pod may be about to go, or a node to come.
            let placed = self.api.watch(name, |pod| pod.unschedulable().is_none().then_some(()));
            timeout(self.settings.queue, placed).await.map_err(|_| {
                let hint = format!("ask for less memory, or raise `{PREFIX}QUEUE_SECONDS` to wait");
                Failure::other(format!("Unschedulable: {}", shortage.message)).with_hint(hint)
            })??;
        }
    }
}

fn obstacle(pod: &Pod) -> Option<Failure> {
    pod.rejection().map(Failure::other).or_else(|| pod.containers().find_map(container_obstacle))
}

fn container_obstacle(Container { name, image, state }: &Container) -> Option<Failure> {
    let is_ours = name != WORKLOAD;
    let detail = state.waiting.as_ref().or(state.terminated.as_ref())?;
    let is_passing = PASSING.iter().any(|words| detail.message.to_lowercase().contains(words));
    let kind = if is_passing { FailureKind::Transient } else { FailureKind::Other };
    let failure = Failure::new(kind, format!("{}: {}", detail.reason, detail.message));
    let hint = match &*detail.reason {
        "" | "ContainerCreating" | "PodInitializing" | "Completed" => return None,
        // How a workload that did start has ended is for the waits to judge.
        "Error" | "OOMKilled" if !is_ours => return None,
        _ if is_ours => format!("set `{PREFIX}HELPER_IMAGE` if the nodes cannot run `{image}`"),
        reason if reason.contains("Image") => {
            "check the name, and the `imagePullSecrets` of the namespace's default service account"
                .to_owned()
        }
        _ => return Some(failure),
    };
    Some(failure.with_hint(hint))
}
