//! Creating, starting and removing a container.

use std::fs::File;

use serde::de::IgnoredAny;

use super::gate::Payload;
use super::manifest::{self, Plan, SIDECAR};
use super::sidecar;
use super::status::Pod;
use crate::drivers::kubernetes::cluster::api::Kind;
use crate::drivers::kubernetes::cluster::lease::Lease;
use crate::drivers::kubernetes::network::service;
use crate::drivers::kubernetes::{Kubernetes, lock};
use crate::{ContainerSpec, Failure, Result, State, host};

/// A pod runs as soon as it exists, so until its start a container is only this.
pub(crate) struct Draft {
    lease: Lease,
    /// What has been copied into it.
    pub(crate) archives: Vec<File>,
}

impl Kubernetes {
    pub(crate) async fn draft(&self, spec: &ContainerSpec) -> Result<()> {
        service::check_aliases(spec)?;
        manifest::check_command(spec)?;
        let lease = self.leases.take(&spec.name, &spec.labels).await?;
        lock(&self.drafts).insert(spec.name.clone(), Draft { lease, archives: Vec::new() });
        Ok(())
    }

    pub(crate) async fn launch(&self, spec: &ContainerSpec) -> Result<()> {
        let draft = lock(&self.drafts).remove(&spec.name);
        let Draft { lease, archives } = draft.ok_or_else(|| Failure::unsupported("restarting"))?;
        self.relay.publish(spec).await?;
        let owned_spec = spec.clone();
        let payload = host::blocking(move || Payload::pack(&owned_spec, archives)).await?;
        let image = self.address_of(&spec.image.parse()?)?;
        let survey = self.survey(spec, &image, &lease, &payload.directories()).await?;
        let plan = Plan {
            spec,
            lease: &lease,
            image: &image,
            helper_image: &self.settings.helper_image,
            user: survey.user,
            copies: payload.mounts(&survey.directories)?,
            is_gated: spec.network.is_some() || !payload.is_empty(),
        };
        self.create_pod(&plan).await?;
        if plan.is_gated {
            self.open_gate(spec, &lease, payload).await?;
        }
        let has_started = |pod: &Pod| pod.is_running(SIDECAR) && pod.state() != State::Created;
        self.await_stage(&spec.name, has_started).await.map(drop)
    }

    /// Where the namespace's policy denies the sidecar its one privilege, the pod does without.
    async fn create_pod(&self, plan: &Plan<'_>) -> Result<()> {
        let create = |reach| self.api.create::<IgnoredAny>(Kind::Pod, plan.pod(reach));
        match create(sidecar::Reach::Workload).await {
            Err(failure) if failure.message.contains(sidecar::PRIVILEGE) => {
                create(sidecar::Reach::Itself).await.map(drop)
            }
            created => created.map(drop),
        }
    }

    pub(crate) async fn container_state(&self, name: &str) -> Result<Option<State>> {
        match self.api.find::<Pod>(Kind::Pod, name).await? {
            Some(pod) => Ok(Some(pod.state())),
            None => Ok(self.leases.find(name).await?.map(|_| State::Created)),
        }
    }

    /// The lease goes last, so that the cluster finishes a removal that is cut short.
    pub(crate) async fn remove_container(&self, name: &str) -> Result<bool> {
        lock(&self.drafts).remove(name);
        self.sockets.forget(name);
        self.relay.withdraw(name).await;
        let (had_pod, ()) =
            tokio::try_join!(self.api.delete(Kind::Pod, name), self.withdraw_names(name))?;
        Ok(self.leases.end(name).await? || had_pod)
    }
}
