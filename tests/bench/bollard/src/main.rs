//! The fewest calls to the engine that do the work: the floor for any library on Docker.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use bollard::Docker;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig, HostConfig, PortBinding};
use bollard::query_parameters::{LogsOptions, RemoveContainerOptions};
use futures_util::TryStreamExt;
use work::Contender;

const PORT: &str = "6379/tcp";

static DOCKER: LazyLock<Docker> =
    LazyLock::new(|| Docker::connect_with_local_defaults().expect("Docker is running"));

struct Server {
    id: String,
    port: u16,
}

impl Contender for Server {
    async fn start() -> Result<Self> {
        let loopback = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: None };
        let port_bindings = Some(HashMap::from([(PORT.into(), Some(vec![loopback]))]));
        let body = ContainerCreateBody {
            image: Some("redis:7-alpine".into()),
            host_config: Some(HostConfig { port_bindings, ..Default::default() }),
            ..Default::default()
        };
        let id = DOCKER.create_container(None, body).await?.id;
        DOCKER.start_container(&id, None).await?;
        let (port, ()) = tokio::try_join!(host_port(&id), readiness(&id))?;
        Ok(Self { id, port })
    }

    fn port(&self) -> u16 {
        self.port
    }

    async fn exec_true(&self) -> Result<i64> {
        let command = ExecConfig {
            cmd: Some(vec!["true".into()]),
            attach_stdout: Some(true),
            ..Default::default()
        };
        let exec = DOCKER.create_exec(&self.id, command).await?.id;
        if let StartExecResults::Attached { output, .. } = DOCKER.start_exec(&exec, None).await? {
            output.try_for_each(async |_| Ok(())).await?;
        }
        DOCKER.inspect_exec(&exec).await?.exit_code.context("`true` is still running")
    }

    async fn remove(self) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        Ok(DOCKER.remove_container(&self.id, Some(options)).await?)
    }
}

async fn host_port(id: &str) -> Result<u16> {
    let settings = DOCKER.inspect_container(id, None).await?.network_settings;
    let port = settings.and_then(|it| it.ports?.remove(PORT)??.pop()?.host_port);
    Ok(port.context("the port is not published")?.parse()?)
}

async fn readiness(id: &str) -> Result<()> {
    let options = LogsOptions { follow: true, stdout: true, ..Default::default() };
    let mut logs = DOCKER.logs(id, Some(options));
    while let Some(line) = logs.try_next().await? {
        if line.to_string().contains("Ready to accept connections") {
            return Ok(());
        }
    }
    bail!("Redis exited")
}

fn main() -> Result<()> {
    work::serve::<Server>()
}
