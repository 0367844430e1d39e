use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::{
    ContainerCreateBody, ContainerStateStatusEnum as Status, EndpointSettings, HostConfig,
    HostConfigLogConfig, Mount, MountType, MountVolumeOptions, MountVolumeOptionsDriverConfig,
    NetworkingConfig, PortBinding,
};
use bollard::query_parameters::{
    CreateContainerOptionsBuilder, KillContainerOptionsBuilder, RemoveContainerOptionsBuilder,
    StopContainerOptionsBuilder, WaitContainerOptionsBuilder,
};
use futures_util::StreamExt;

use super::Docker;
use super::errors::found;
use super::files::bind;
use crate::{
    ContainerSpec, Exit, Failure, FailureKind, Port, Protocol, Result, Signal, Socket, State,
    Tmpfs, host,
};

impl Docker {
    pub(super) async fn create_container(&self, spec: &ContainerSpec) -> Result<()> {
        let copies = self.plan_copies(spec).await?;
        let extra_host = self.open_host_access(spec).await?;
        self.create_named(&spec.name, body(spec, copies.mounts, extra_host)).await?;
        match copies.links {
            Some(links) => self.upload(&spec.name, links).await,
            None => Ok(()),
        }
    }

    pub(super) async fn create_named(&self, name: &str, body: ContainerCreateBody) -> Result<()> {
        let options = CreateContainerOptionsBuilder::new().name(name).build();
        self.api.create_container(Some(options), body).await?;
        Ok(())
    }

    pub(super) async fn container_state(&self, name: &str) -> Result<Option<State>> {
        let container = found(self.api.inspect_container(name, None).await)?;
        Ok(container.and_then(|container| container.state).map(|state| match state.status {
            Some(Status::CREATED) => State::Created,
            Some(Status::PAUSED) => State::Paused,
            _ if state.running == Some(true) => State::Running,
            _ => State::Exited(Exit {
                code: state.exit_code.unwrap_or_default() as i32,
                out_of_memory: state.oom_killed.unwrap_or_default(),
            }),
        }))
    }

    pub(super) async fn wait_for_exit(&self, name: &str) -> Result<Exit> {
        let code = self.wait_until(name, "not-running").await?;
        let state = if code == 0 { None } else { self.container_state(name).await? };
        let out_of_memory = matches!(state, Some(State::Exited(exit)) if exit.out_of_memory);
        Ok(Exit { code, out_of_memory })
    }

    async fn wait_until(&self, name: &str, condition: &str) -> Result<i32> {
        let options = WaitContainerOptionsBuilder::new().condition(condition).build();
        match self.api.wait_container(name, Some(options)).next().await {
            Some(Ok(response)) => Ok(response.status_code as i32),
            Some(Err(Error::DockerContainerWaitError { code, .. })) => Ok(code as i32),
            Some(Err(error)) => Err(error.into()),
            None => Err(Failure::other("the engine closed the connection")),
        }
    }

    /// Reads the container's socket table, where the engine shares this machine's processes.
    pub(super) async fn look_up_socket(&self, name: &str, port: u16) -> Result<Socket> {
        let container = self.api.inspect_container(name, None).await?;
        let (Some(id), Some(pid)) = (container.id, container.state.and_then(|state| state.pid))
        else {
            return Ok(Socket::Unknown);
        };
        // A runtime with a network stack of its own keeps its sockets out of the kernel's table.
        let runtime = container.host_config.and_then(|config| config.runtime);
        if !matches!(runtime.as_deref(), Some("runc" | "crun" | "oci")) {
            return Ok(Socket::Unknown);
        }
        Ok(host::blocking(move || {
            let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}"));
            match (read("cgroup"), read("net/tcp")) {
                (Ok(cgroup), Ok(table)) if cgroup.contains(&id) => {
                    Socket::in_table(&(table + &read("net/tcp6").unwrap_or_default()), port)
                }
                _ => Socket::Unknown,
            }
        })
        .await)
    }

    pub(super) async fn send_signal(&self, name: &str, signal: Signal) -> Result<()> {
        let options = KillContainerOptionsBuilder::new().signal(&(signal as i32).to_string());
        Ok(self.api.kill_container(name, Some(options.build())).await?)
    }

    pub(super) async fn stop_container(&self, name: &str, grace: Duration) -> Result<()> {
        let seconds = i32::try_from(grace.as_secs()).unwrap_or(i32::MAX);
        let options = StopContainerOptionsBuilder::new().t(seconds).build();
        Ok(self.api.stop_container(name, Some(options)).await?)
    }

    pub(super) async fn remove_container(&self, name: &str) -> Result<bool> {
        let options = RemoveContainerOptionsBuilder::new().force(true).v(true).build();
        match self.api.remove_container(name, Some(options)).await.map_err(Failure::from) {
            Ok(()) => Ok(true),
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(false),
            Err(failure) if failure.message.contains("already in progress") => {
                found(self.wait_until(name, "removed").await).map(|_| true)
            }
            Err(failure) => Err(failure),
        }
    }
}

pub(super) fn assignments(env: &BTreeMap<String, String>) -> Vec<String> {
    env.iter().map(|(key, value)| format!("{key}={value}")).collect()
}

fn body(spec: &ContainerSpec, mut mounts: Vec<Mount>, host: Option<String>) -> ContainerCreateBody {
    mounts.extend(spec.mounts.iter().map(|mount| bind(&mount.host_path, &mount.guest_path, false)));
    mounts.extend(spec.tmpfs.iter().map(tmpfs));
    let memory = spec.memory_limit_mb.map(|megabytes| (megabytes << 20) as i64);
    let bindings = spec.ports.iter().map(|port| {
        let host_ip = Some("127.0.0.1".to_owned());
        (
            port_key(port),
            Some(vec![PortBinding { host_ip, host_port: Some(port.host.to_string()) }]),
        )
    });
    let endpoint = EndpointSettings { aliases: Some(spec.aliases.clone()), ..Default::default() };
    ContainerCreateBody {
        image: Some(spec.image.clone()),
        hostname: Some(spec.name.clone()),
        labels: Some(spec.labels.clone().into_iter().collect()),
        env: Some(assignments(&spec.env)),
        // The engine spells "no entrypoint" as one empty word.
        entrypoint: (spec.entrypoint.clone())
            .map(|words| if words.is_empty() { vec![String::new()] } else { words }),
        cmd: spec.command.clone(),
        user: spec.user.clone(),
        working_dir: spec.workdir.clone(),
        exposed_ports: Some(spec.ports.iter().map(port_key).collect()),
        networking_config: spec.network.clone().map(|network| NetworkingConfig {
            endpoints_config: Some(HashMap::from([(network, endpoint)])),
        }),
        host_config: Some(HostConfig {
            network_mode: spec.network.clone(),
            port_bindings: Some(bindings.collect()),
            extra_hosts: host.map(|host| vec![host]),
            mounts: Some(mounts),
            memory,
            memory_swap: memory,
            // The engine's own default may be unreadable, or rotate after a few megabytes.
            log_config: Some(HostConfigLogConfig {
                typ: Some("json-file".to_owned()),
                config: Some(options([("max-size", "2g"), ("max-file", "2")])),
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn port_key(port: &Port) -> String {
    format!("{}/{}", port.guest, if port.protocol == Protocol::Udp { "udp" } else { "tcp" })
}

/// An anonymous volume in memory, because the engine's copy calls cannot see a plain tmpfs mount.
fn tmpfs(tmpfs: &Tmpfs) -> Mount {
    let size = tmpfs.size_mb.map(|megabytes| format!(",size={megabytes}m")).unwrap_or_default();
    let flags = format!("mode=1777{size}");
    Mount {
        typ: Some(MountType::VOLUME),
        target: Some(tmpfs.guest_path.clone()),
        volume_options: Some(MountVolumeOptions {
            no_copy: Some(true),
            driver_config: Some(MountVolumeOptionsDriverConfig {
                name: Some("local".to_owned()),
                options: Some(options([("type", "tmpfs"), ("device", "tmpfs"), ("o", &flags)])),
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn options<const N: usize>(pairs: [(&str, &str); N]) -> HashMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}
