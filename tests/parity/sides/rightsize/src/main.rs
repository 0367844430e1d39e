use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parity_protocol::{Output, Side, Source, Spec, Started};
use rightsize::{Checkpoint, Container, ContainerGuard, MountableFile, Network, Wait};

struct Published(Arc<Network>);

impl Side for Published {
    type Container = ContainerGuard;

    async fn start(&self, spec: &Spec) -> Result<(ContainerGuard, Started)> {
        ensure!(spec.user.is_none() && spec.workdir.is_none(), "it sets no user or workdir");
        let mut builder = match &spec.source {
            Source::Image(name) => Container::new(name),
            Source::Compose(_) => bail!("it reads no Compose files"),
            Source::Build { .. } => bail!("it builds no images"),
            Source::Checkpoint(name) => Container::from_checkpoint(
                &Checkpoint::find(name).await?.context("it is not found")?,
            ),
        };
        builder = spec.env.iter().fold(builder, |it, (name, value)| it.with_env(name, value));
        builder = spec.command.iter().fold(builder, |it, words| it.with_command(&borrowed(words)));
        for (from, to) in &spec.files {
            let file = MountableFile::for_host_path(&from.to_string_lossy());
            builder = builder.with_copy_file_to_container(file, to);
        }
        if let Some(alias) = &spec.alias {
            builder = builder.with_network(&self.0).with_network_aliases(&[alias]);
        }
        let (text, times) = &spec.ready;
        let builder = builder.with_exposed_ports(&spec.ports).reuse(spec.reuse);
        let container = builder.waiting_for(Wait::for_log_message(text, *times)).start().await?;
        let ports = spec.ports.iter().map(|&port| Ok((port, container.get_mapped_port(port)?)));
        let started =
            Started { name: container.name().into(), ports: ports.collect::<Result<_>>()? };
        Ok((container, started))
    }

    async fn exec(container: &ContainerGuard, command: Vec<String>) -> Result<Output> {
        let output = container.exec(&borrowed(&command)).await?;
        Ok(Output { code: output.exit_code.into(), stdout: output.stdout, stderr: output.stderr })
    }

    async fn logs(container: &ContainerGuard) -> Result<String> {
        Ok(container.logs().await?)
    }

    async fn checkpoint(container: &ContainerGuard, name: &str) -> Result<()> {
        Ok(container.checkpoint_named(name).await.map(drop)?)
    }

    async fn stop(container: ContainerGuard) -> Result<()> {
        Ok(container.stop().await?)
    }
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn main() -> Result<()> {
    rightsize::backends::register_provider(Box::new(rightsize_docker::DockerBackendProvider));
    parity_protocol::serve(Published(Arc::new(Network::new_network())))
}
