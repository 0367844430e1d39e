//! Talks to the packet filter of a container's network namespace, from a second container.
//!
//! That needs no program of the image's, leaves nothing in the first one, and works while it is paused.

use std::fs::File;
use std::io::{self, Seek};

use bollard::models::{ContainerCreateBody, HostConfig};

use super::sender;
use crate::drivers::docker::Docker;
use crate::drivers::docker::engine::descriptions::Container;
use crate::drivers::docker::errors::found;
use crate::host::partition::cannot_filter;
use crate::{Backend, Failure, Result, host};

const PROGRAM: &str = "rightsize-filter";

pub(crate) fn sidecar_of(container: &str) -> String {
    format!("{container}-filter")
}

impl Docker {
    /// False if the container is not running, or has ended meanwhile.
    pub(super) async fn send_to_netfilter(&self, name: &str, batch: &[u8]) -> Result<bool> {
        let Some(container) = self.if_running(name).await? else { return Ok(false) };
        if !container.host_config.uses_the_kernels_network() {
            let runtime = container.host_config.runtime;
            return Err(Failure::unsupported(format!("partitions under the runtime `{runtime}`")));
        }
        let program = sender::program(&self.architecture().await?, batch)?;
        let sidecar = sidecar_of(name);
        let exit_code = self.run_sidecar(&sidecar, container, archive_of(&program)?).await;
        self.remove_container(&sidecar).await?;
        match exit_code {
            Ok(0) => Ok(true),
            Ok(code) => Err(cannot_filter(name, format_args!("Linux's error {code}"))),
            Err(_) if self.if_running(name).await?.is_none() => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    async fn if_running(&self, name: &str) -> Result<Option<Container>> {
        let container = found(self.transport.container(name).await)?;
        Ok(container.filter(|it| it.state.running || it.state.status == "paused"))
    }

    async fn run_sidecar(&self, name: &str, beside: Container, program: File) -> Result<i32> {
        let body = ContainerCreateBody {
            image: Some(beside.image),
            labels: Some(beside.config.labels.into_iter().collect()),
            entrypoint: Some(vec![format!("/{PROGRAM}")]),
            user: Some("0:0".to_owned()),
            working_dir: Some("/".to_owned()),
            host_config: Some(HostConfig {
                network_mode: Some(format!("container:{}", beside.id)),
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
        self.upload(name, program).await?;
        self.api.start_container(name, None).await?;
        Ok(self.wait_for_exit(name).await?.code)
    }
}

fn archive_of(program: &[u8]) -> io::Result<File> {
    let mut header = tar::Header::new_gnu();
    header.set_size(program.len() as u64);
    header.set_mode(0o755);
    let mut archive = tar::Builder::new(host::scratch_file()?);
    archive.append_data(&mut header, PROGRAM, program)?;
    let mut archive = archive.into_inner()?;
    archive.rewind().map(|()| archive)
}
