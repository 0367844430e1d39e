//! How the cluster cleans up after a machine that has vanished.
//!
//! Each container and network has a Job of no pods, which is complete at once and owns its objects.
//! The cluster deletes a complete Job after a set time, and with it what it owns. Every process
//! that uses the thing keeps putting that time off.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::api::{Api, Kind, Metadata};
use crate::drivers::kubernetes::lock;
use crate::{Failure, FailureKind, Labels, Result};

/// When the lease was taken, by this machine's clock, which need not agree with the cluster's.
const SINCE: &str = "dev.rightsize.since";

pub(crate) struct Leases {
    api: Api,
    term: Duration,
    renewals: Mutex<HashMap<String, AbortHandle>>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Lease {
    metadata: Metadata,
}

impl Leases {
    pub(crate) fn new(api: Api, term: Duration) -> Self {
        Self { api, term, renewals: Mutex::default() }
    }

    /// Fails with [`AlreadyExists`](FailureKind::AlreadyExists) if the name is taken.
    pub(crate) async fn take(&self, name: &str, labels: &Labels) -> Result<Lease> {
        let job = json!({
            "metadata": { "name": name, "labels": labels, "annotations": { SINCE: now().to_string() } },
            "spec": {
                "completions": 0,
                "parallelism": 0,
                "ttlSecondsAfterFinished": self.term.as_secs(),
                "template": { "spec": {
                    "restartPolicy": "Never",
                    "containers": [{ "name": "never-run", "image": "never-run" }],
                } },
            },
        });
        Ok(self.keep(self.api.create(Kind::Job, job).await?))
    }

    /// Helps to keep a lease that another process has taken.
    pub(crate) async fn join(&self, name: &str) -> Result<Lease> {
        let expired = || Failure::new(FailureKind::NotFound, format!("`{name}` has expired"));
        let lease = self.find(name).await?.ok_or_else(expired)?;
        lease.renew(&self.api, self.term).await?;
        Ok(self.keep(lease))
    }

    pub(crate) async fn find(&self, name: &str) -> Result<Option<Lease>> {
        self.api.find(Kind::Job, name).await
    }

    /// Tells whether there was one.
    pub(crate) async fn end(&self, name: &str) -> Result<bool> {
        lock(&self.renewals).remove(name).inspect(AbortHandle::abort);
        self.api.delete(Kind::Job, name).await
    }

    fn keep(&self, lease: Lease) -> Lease {
        let (api, term, kept) = (self.api.clone(), self.term, lease.clone());
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(term / 4).await;
                if kept.renew(&api, term).await.is_err_and(|it| it.kind == FailureKind::NotFound) {
                    return;
                }
            }
        });
        let name = lease.metadata.name.clone();
        lock(&self.renewals).insert(name, renewal.abort_handle()).inspect(AbortHandle::abort);
        lease
    }
}

impl Lease {
    /// The metadata of an object that has the lease's labels, and goes with it.
    pub(crate) fn owned(&self, name: &str) -> Value {
        let Metadata { name: owner, uid, labels, .. } = &self.metadata;
        json!({
            "name": name,
            "labels": labels,
            "ownerReferences": [{ "apiVersion": "batch/v1", "kind": "Job", "name": owner, "uid": uid }],
        })
    }

    async fn renew(&self, api: &Api, term: Duration) -> Result<()> {
        let since = self.metadata.annotations.get(SINCE).and_then(|since| since.parse().ok());
        let age = since.map_or(0, |since| now().saturating_sub(since));
        let changes = json!({ "spec": { "ttlSecondsAfterFinished": age + term.as_secs() } });
        api.patch(Kind::Job, &self.metadata.name, changes).await
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
