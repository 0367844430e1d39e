//! Talks to the packet filter of a container's network namespace, from a second container.
//!
//! That needs no program of the image's, leaves nothing in the first one, and works while it is paused.

use bollard::models::{ContainerCreateBody, HostConfig};

use super::sender;
use crate::drivers::docker::Docker;
use crate::drivers::docker::engine::descriptions::Container;
use crate::drivers::docker::errors::found;
use crate::host::partition::cannot_filter;
use crate::oci::file_archive::Packer;
use crate::{Backend, Failure, Result};

const PROGRAM: &str = "/rightsize-filter";

/// As many as run at once for one network. Their names are known before its members are.
pub(crate) fn sidecars_of(network: &str) -> Vec<String> {
    (0..4).map(|number| format!("{network}-filter-{number}")).collect()
}

pub(super) enum Delivery {
    Done,
    /// The container is not running, or has ended meanwhile.
    NotRunning,
    /// Its filter is as it was.
    Refused(Failure),
}

impl Docker {
    /// After an error, the batch may or may not have been applied.
    pub(super) async fn send_to_netfilter(
        &self,
        name: &str,
        sidecar: &str,
        batch: &[u8],
    ) -> Result<Delivery> {
        let Some(container) = self.if_running(name).await? else { return Ok(Delivery::NotRunning) };
        if !container.host_config.uses_the_kernels_network() {
            let feature =
                format!("partitions under the runtime `{}`", container.host_config.runtime);
            return Ok(Delivery::Refused(Failure::unsupported(feature)));
        }
        let program = match sender::program(&self.architecture().await?, batch) {
            Ok(program) => program,
            Err(failure) => return Ok(Delivery::Refused(failure)),
        };
        let exit_code = self.run_sidecar(sidecar, container, &program).await;
        self.remove_container(sidecar).await?;
        match exit_code {
            Ok(0) => Ok(Delivery::Done),
            Ok(code) => Ok(Delivery::Refused(cannot_filter(name, format!("Linux's errno {code}")))),
            Err(_) if self.if_running(name).await?.is_none() => Ok(Delivery::NotRunning),
            Err(failure) => Err(failure),
        }
    }

    async fn if_running(&self, name: &str) -> Result<Option<Container>> {
        let container = found(self.transport.container(name).await)?;
        Ok(container.filter(|it| it.state.running || it.state.status == "paused"))
    }

    async fn run_sidecar(&self, name: &str, beside: Container, program: &[u8]) -> Result<i32> {
        let mut archive = Packer::new()?;
        archive.file(PROGRAM, 0o755, program.len() as u64, program)?;
        let labels = beside.config.labels.into_iter().chain(self.label_with_creator(name));
        let body = ContainerCreateBody {
            image: Some(beside.image),
            labels: Some(labels.collect()),
            entrypoint: Some(vec![PROGRAM.to_owned()]),
            user: Some("0:0".to_owned()),
            working_dir: Some("/".to_owned()),
            host_config: Some(HostConfig {
                network_mode: Some(format!("container:{}", beside.id)),
                // The capability counts only in the user namespace that owns the network's.
                userns_mode: Some(beside.host_config.userns_mode).filter(|it| it == "host"),
                cap_add: Some(vec!["NET_ADMIN".to_owned()]),
                // Or else the engine would copy the content of the image's volumes.
                tmpfs: Some(
                    beside.config.volumes.into_keys().map(|it| (it, String::new())).collect(),
                ),
                ..Default::default()
            }),
            ..Default::default()
        };
        self.create_named(name, None, body).await?;
        self.upload(name, archive.finish()?).await?;
        self.api.start_container(name, None).await?;
        Ok(self.wait_for_exit(name).await?.code)
    }
}
