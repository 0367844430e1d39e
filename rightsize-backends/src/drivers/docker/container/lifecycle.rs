use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    CreateContainerOptionsBuilder, KillContainerOptionsBuilder, RemoveContainerOptionsBuilder,
    StopContainerOptionsBuilder, WaitContainerOptionsBuilder,
};
use futures_util::StreamExt;
use tokio::time::sleep;

use crate::drivers::docker::engine::descriptions::Container;
use crate::drivers::docker::errors::found;
use crate::drivers::docker::image::checkpoints;
use crate::drivers::docker::network::bridge::{Egress, closed_network};
use crate::drivers::docker::{Docker, orphans, volumes};
use crate::{ContainerSpec, Exit, Failure, Platform, Result, Signal, Socket, State, host};

/// How often we ask after a container that someone else is removing.
const REMOVAL_CHECK: Duration = Duration::from_millis(25);

impl Docker {
    pub(crate) async fn create_container(&self, spec: &ContainerSpec) -> Result<()> {
        let copies = self.plan_copies(spec).await?;
        if spec.network_disabled {
            self.ensure_network(&closed_network(&spec.name), &spec.labels, Egress::Closed).await?;
        }
        let extra_host = self.open_host_access(spec).await?;
        let body = self.body(spec, copies.mounts, extra_host);
        let body = spec.engine_options.iter().fold(body, super::options::apply);
        let filling = volumes::lock_for_filling(spec).await?;
        self.create_named(&spec.name, spec.platform.as_ref(), body).await?;
        drop(filling);
        self.connect_extra_networks(spec).await?;
        self.check_cgroup_namespace(spec).await?;
        match copies.links {
            Some(links) => self.upload(&spec.name, links).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn create_named(
        &self,
        name: &str,
        platform: Option<&Platform>,
        body: ContainerCreateBody,
    ) -> Result<()> {
        let platform = platform.map(ToString::to_string).unwrap_or_default();
        let options = CreateContainerOptionsBuilder::new().name(name).platform(&platform).build();
        self.api.create_container(Some(options), body).await?;
        Ok(())
    }

    pub(crate) async fn container_state(&self, name: &str) -> Result<Option<State>> {
        Ok(found(self.transport.container(name).await)?.map(state_of))
    }

    pub(crate) async fn wait_for_exit(&self, name: &str) -> Result<Exit> {
        if self.is_podman {
            // Its wait forgets a code after five minutes, or, from 4.6 on, gives 0 for a failure.
            let code = self.podman_wait(name).await;
            return match state_of(self.transport.container(name).await?) {
                State::Exited(exit) => Ok(exit),
                _restarted => Ok(Exit { code: code?, out_of_memory: false }),
            };
        }
        let code = self.docker_wait(name).await?;
        let state = if code == 0 { None } else { self.container_state(name).await? };
        let out_of_memory = matches!(state, Some(State::Exited(exit)) if exit.out_of_memory);
        Ok(Exit { code, out_of_memory })
    }

    async fn docker_wait(&self, name: &str) -> Result<i32> {
        let options = WaitContainerOptionsBuilder::new().condition("not-running").build();
        match self.api.wait_container(name, Some(options)).next().await {
            Some(Ok(response)) => Ok(response.status_code as i32),
            Some(Err(Error::DockerContainerWaitError { code, .. })) => Ok(code as i32),
            Some(Err(error)) => Err(error.into()),
            None => Err(Failure::other("the engine closed the connection")),
        }
    }

    /// Reads the container's socket table, where the engine shares this machine's processes.
    pub(crate) async fn look_up_socket(&self, name: &str, port: u16) -> Result<Socket> {
        if !self.locality.shares_files {
            return Ok(Socket::Unknown);
        }
        let Container { id, state, host_config, .. } = self.transport.container(name).await?;
        if !state.running {
            return Ok(Socket::Closed);
        }
        if !host_config.uses_the_kernels_network() {
            return Ok(Socket::Unknown);
        }
        Ok(host::blocking(move || {
            let read = |file: &str| fs::read_to_string(format!("/proc/{}/{file}", state.pid));
            match (read("cgroup"), read("net/tcp")) {
                (Ok(cgroup), Ok(table)) if cgroup.contains(&id) => {
                    Socket::in_table(&(table + &read("net/tcp6").unwrap_or_default()), port)
                }
                _ => Socket::Unknown,
            }
        })
        .await)
    }

    pub(crate) async fn send_signal(&self, name: &str, signal: Signal) -> Result<()> {
        let options = KillContainerOptionsBuilder::new().signal(&(signal as i32).to_string());
        Ok(self.api.kill_container(name, Some(options.build())).await?)
    }

    pub(crate) async fn stop_container(&self, name: &str, grace: Duration) -> Result<()> {
        // Podman refuses to stop one that is paused.
        if self.is_podman && matches!(self.container_state(name).await?, Some(State::Paused)) {
            self.api.unpause_container(name).await?;
        }
        let seconds = i32::try_from(grace.as_secs()).unwrap_or(i32::MAX);
        let options = StopContainerOptionsBuilder::new().t(seconds).build();
        Ok(self.api.stop_container(name, Some(options)).await?)
    }

    /// Removes the container, and what was made or kept for it alone.
    pub(crate) async fn remove_with_belongings(&self, name: &str) -> Result<bool> {
        self.relays.close(name);
        let container = found(self.transport.container(name).await)?;
        let networks = container.iter().flat_map(|it| it.network_settings.networks.keys());
        let networks: BTreeSet<_> = networks.map(String::as_str).collect();
        let _no_new_sidecar = self.partitions.lock(&networks).await;
        let existed = self.remove_container(name).await?;
        let has_label =
            |label| container.as_ref().is_some_and(|it| it.config.labels.contains_key(label));
        // If there is no container, its creation or an earlier removal may have ended halfway.
        let may_have_shipped = !self.locality.shares_files || has_label(orphans::LABEL);
        if may_have_shipped || container.is_none() {
            self.remove_copies(name).await?;
        }
        let network = closed_network(name);
        if container.as_ref().is_none_or(|it| it.host_config.network_mode == network) {
            found(self.api.remove_network(&network).await)?;
        }
        if let Some(container) = container.as_ref().filter(|_| has_label(checkpoints::LABEL)) {
            self.remove_if_nameless(&container.image).await?;
        }
        Ok(existed)
    }

    pub(crate) async fn remove_container(&self, name: &str) -> Result<bool> {
        let options = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
        let (mut existed, mut has_failed) = (false, false);
        loop {
            let removal = self.api.remove_container(name, Some(options.clone())).await;
            match found(removal) {
                Ok(removed) => return Ok(existed || removed.is_some()),
                // The engine's wait for a removal can miss its end, and that removal may fail.
                Err(failure) if failure.message.contains("already in progress") => {
                    sleep(REMOVAL_CHECK).await;
                }
                Err(failure) if is_failed_kill(&failure) && !has_failed => has_failed = true,
                Err(failure) => return Err(failure),
            }
            existed = true;
        }
    }
}

fn state_of(Container { state, .. }: Container) -> State {
    match &*state.status {
        "created" => State::Created,
        "paused" => State::Paused,
        // Podman's word for a workload that has been asked to stop.
        "stopping" => State::Running,
        _ if state.running => State::Running,
        _ => State::Exited(Exit { code: state.exit_code as i32, out_of_memory: state.oom_killed }),
    }
}

/// Docker 20.10 and Podman 4.3 fail to kill a workload that exits just then.
fn is_failed_kill(failure: &Failure) -> bool {
    ["Could not kill", "could not be stopped"].iter().any(|words| failure.message.contains(words))
}
