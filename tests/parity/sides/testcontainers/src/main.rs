use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use parity_protocol::{Output, Side, Source, Spec, Started};
use testcontainers::core::wait::LogWaitStrategy;
use testcontainers::core::{CmdWaitFor, ExecCommand, IntoContainerPort, WaitFor};
use testcontainers::runners::{AsyncBuilder, AsyncRunner};
use testcontainers::{ContainerAsync, GenericBuildableImage, GenericImage, ImageExt};

/// With the name for its network and its built image, which this library leaves to its user.
struct Testcontainers(String);

impl Side for Testcontainers {
    type Container = ContainerAsync<GenericImage>;

    async fn start(&self, spec: &Spec) -> Result<(Self::Container, Started)> {
        ensure!(!spec.reuse, "its reuse is not the contract's");
        let image = match &spec.source {
            Source::Image(name) => {
                let (name, tag) = name.split_once(':').context("the image has no tag")?;
                GenericImage::new(name, tag)
            }
            Source::Build { context, dockerfile } => {
                let image = GenericBuildableImage::new(&self.0, "1").with_dockerfile(dockerfile);
                image.with_file(context, ".").build_image().await?
            }
            Source::Compose(_) => bail!("it leaves Compose files to Docker Compose"),
            Source::Checkpoint(_) => bail!("it has no checkpoints"),
        };
        let (text, times) = &spec.ready;
        let wait = WaitFor::log(LogWaitStrategy::stdout_or_stderr(text).with_times(*times));
        let image = spec.ports.iter().fold(image, |it, port| it.with_exposed_port(port.tcp()));
        let mut request = image.with_ready_conditions(vec![wait]);
        request = spec.env.iter().fold(request, |it, (name, value)| it.with_env_var(name, value));
        request = spec.command.iter().fold(request, |it, words| it.with_cmd(words));
        request = spec.user.iter().fold(request, |it, user| it.with_user(user));
        request = spec.workdir.iter().fold(request, |it, path| it.with_working_dir(path));
        for (from, to) in &spec.files {
            request = request.with_copy_to(to.as_str(), from.as_path());
        }
        // It has no aliases, but a network resolves its members' names.
        if let Some(alias) = &spec.alias {
            request = request.with_network(&self.0).with_container_name(alias);
        }
        let (container, mut ports) = (request.start().await?, BTreeMap::new());
        for &port in &spec.ports {
            ports.insert(port, container.get_host_port_ipv4(port).await?);
        }
        let name = container.id().to_owned();
        Ok((container, Started { name, ports }))
    }

    async fn exec(container: &Self::Container, command: Vec<String>) -> Result<Output> {
        let command = ExecCommand::new(command).with_cmd_ready_condition(CmdWaitFor::exit());
        let mut result = container.exec(command).await?;
        Ok(Output {
            stdout: String::from_utf8(result.stdout_to_vec().await?)?,
            stderr: String::from_utf8(result.stderr_to_vec().await?)?,
            code: result.exit_code().await?.context("the command has not exited")?,
        })
    }

    async fn logs(container: &Self::Container) -> Result<String> {
        let streams = [container.stdout_to_vec().await?, container.stderr_to_vec().await?];
        Ok(String::from_utf8(streams.concat())?)
    }

    async fn stop(container: Self::Container) -> Result<()> {
        Ok(container.rm().await?)
    }
}

fn main() -> Result<()> {
    parity_protocol::serve(Testcontainers(std::env::var("PARITY_RUN")?))
}
