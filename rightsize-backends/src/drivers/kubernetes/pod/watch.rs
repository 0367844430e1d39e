//! Looking at a pod, and waiting for it to change.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio::time::Instant;

use super::status::{Detail, Pod};
use crate::drivers::kubernetes::cluster::api::{Api, Kind, answer, ours};
use crate::host::scale_timeout;
use crate::{Exit, Failure, FailureKind, Result, State};

impl Api {
    pub(crate) async fn pod(&self, name: &str) -> Result<Pod> {
        self.find(Kind::Pod, name).await?.ok_or_else(|| gone(name))
    }

    pub(crate) async fn running_pod(&self, name: &str) -> Result<Pod> {
        let pod = self.pod(name).await?;
        if pod.state() == State::Running { Ok(pod) } else { Err(not_running()) }
    }

    pub(crate) async fn exit(&self, name: &str) -> Result<Exit> {
        self.watch(name, Pod::exit).await
    }

    /// Shows `judge` each state of the pod until it gives a verdict. A watch that drops is resumed.
    pub(crate) async fn watch<T>(
        &self,
        name: &str,
        judge: impl Fn(&Pod) -> Option<T> + Sync,
    ) -> Result<T> {
        let mut outage = Outage::default();
        loop {
            match self.watch_once(name, &judge).await {
                Ok(Some(verdict)) => return Ok(verdict),
                Ok(None) => outage.end().await,
                Err(failure) => outage.endure(failure).await?,
            }
        }
    }

    /// `None` if the stream ends first.
    async fn watch_once<T>(
        &self,
        name: &str,
        judge: &(impl Fn(&Pod) -> Option<T> + Sync),
    ) -> Result<Option<T>> {
        let selection = ours(name);
        let list = self.list::<Pod>(Kind::Pod, &selection).await?;
        if let Some(verdict) = judge(list.items.first().ok_or_else(|| gone(name))?) {
            return Ok(Some(verdict));
        }
        let ListParams { label_selector, field_selector, .. } = selection;
        let selection = WatchParams { label_selector, field_selector, ..WatchParams::default() };
        let request =
            self.requests(Kind::Pod).watch(&selection, &list.metadata.resource_version)?;
        let mut changes = pin!(answer(self.client.request_events::<Pod>(request)).await?);
        while let Some(Ok(change)) = changes.next().await {
            match change {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod) => match judge(&pod) {
                    None => {}
                    verdict => return Ok(verdict),
                },
                WatchEvent::Deleted(_) => return Err(gone(name)),
                WatchEvent::Bookmark(_) | WatchEvent::Error(_) => {}
            }
        }
        Ok(None)
    }

    /// The pod's events as a paragraph, if it has any that we may read.
    pub(crate) async fn events(&self, pod: &Pod) -> Option<String> {
        let about =
            ListParams::default().fields(&format!("involvedObject.uid={}", pod.metadata.uid));
        let events = self.list::<Detail>(Kind::Event, &about).await.ok()?.items;
        let lines = events.iter().map(|event| format!("\n  {}: {}", event.reason, event.message));
        (!events.is_empty()).then(|| format!("the pod's events:{}", lines.collect::<String>()))
    }
}

/// A run of failures to reach a server.
#[derive(Default)]
pub(crate) struct Outage(Option<Instant>);

impl Outage {
    const LIMIT: Duration = Duration::from_secs(60);
    const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));

    /// Pauses before another attempt, for longer each time, or gives the failure back.
    pub(crate) async fn endure(&mut self, failure: Failure) -> Result<()> {
        let length = self.0.get_or_insert_with(Instant::now).elapsed();
        if failure.kind != FailureKind::Transient || length > scale_timeout(Self::LIMIT) {
            return Err(failure);
        }
        tokio::time::sleep(length.clamp(Self::PAUSES.0, Self::PAUSES.1)).await;
        Ok(())
    }

    /// Pauses too, lest a server that ends each stream at once be hammered.
    pub(crate) async fn end(&mut self) {
        self.0 = None;
        tokio::time::sleep(Self::PAUSES.0).await;
    }
}

fn gone(name: &str) -> Failure {
    Failure::new(FailureKind::NotFound, format!("there is no pod `{name}`"))
}

pub(crate) fn not_running() -> Failure {
    Failure::new(FailureKind::NotRunning, "its workload is not running")
}
