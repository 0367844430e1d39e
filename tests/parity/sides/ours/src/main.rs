use std::cell::RefCell;

use anyhow::{Context, Result};
use parity_protocol::{Output, Side, Source, Spec, Started};
use rightsize::{Checkpoint, Compose, Container, Image, Network, Wait};

#[derive(Default)]
struct Ours {
    network: Network,
    stacks: RefCell<Vec<Compose>>,
}

impl Side for Ours {
    type Container = Container;

    async fn start(&self, spec: &Spec) -> Result<(Container, Started)> {
        let mut builder = match &spec.source {
            Source::Image(name) => Container::builder(name),
            Source::Build { context, dockerfile } => {
                Container::builder(Image::from_dockerfile(context).with_dockerfile(dockerfile))
            }
            Source::Compose(folder) => {
                let stack = Compose::builder(folder).start().await?;
                self.stacks.borrow_mut().push(stack.clone());
                return described(stack.service("app")?.clone(), spec);
            }
            Source::Checkpoint(name) => {
                Container::builder_from(&Checkpoint::find(name).await?.context("it is not found")?)
            }
        };
        builder = spec.env.iter().fold(builder, |it, (name, value)| it.with_env(name, value));
        builder = spec.command.iter().fold(builder, |it, words| it.with_command(words));
        builder = spec.user.iter().fold(builder, |it, user| it.with_user(user));
        builder = spec.workdir.iter().fold(builder, |it, path| it.with_workdir(path));
        builder = spec.files.iter().fold(builder, |it, (from, to)| it.with_copy_file(from, to));
        builder = spec.ports.iter().fold(builder, |it, &port| it.with_exposed_port(port));
        if let Some(alias) = &spec.alias {
            builder = builder.with_network(&self.network).with_network_alias(alias);
        }
        if spec.reuse {
            builder = builder.with_reuse();
        }
        let (text, times) = &spec.ready;
        described(
            builder.waiting_for(Wait::for_log_message(text).times(*times)).start().await?,
            spec,
        )
    }

    async fn exec(container: &Container, command: Vec<String>) -> Result<Output> {
        let output = container.exec(command).await?;
        let (stdout, stderr) = (output.stdout().into(), output.stderr().into());
        Ok(Output { code: output.exit_code().into(), stdout, stderr })
    }

    async fn logs(container: &Container) -> Result<String> {
        Ok(container.logs().await?)
    }

    async fn checkpoint(container: &Container, name: &str) -> Result<()> {
        Ok(container.checkpoint_named(name).await.map(drop)?)
    }

    async fn stop(container: Container) -> Result<()> {
        Ok(container.stop().await?)
    }
}

fn described(container: Container, spec: &Spec) -> Result<(Container, Started)> {
    let ports = spec.ports.iter().map(|&port| Ok((port, container.mapped_port(port)?)));
    let started = Started { name: container.name().into(), ports: ports.collect::<Result<_>>()? };
    Ok((container, started))
}

fn main() -> Result<()> {
    parity_protocol::serve(Ours::default())
}
