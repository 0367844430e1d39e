use std::io;
use std::ops::Deref;
use std::time::Duration;

use rightsize_backends::Protocol;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::builder::Blueprint;
use crate::wait::{self, Verdict};
use crate::{Checkpoint, Container, ContainerBuilder, Module, Result, Wait};

const IMAGE: &str = "redis:7-alpine";
const PORT: u16 = 6379;
const ANSWER_LIMIT: Duration = Duration::from_secs(2);

/// A Redis server. It is ready once it answers `PING`.
#[derive(Clone, Debug)]
pub struct Redis(Container);

/// Describes a [`Redis`] server.
pub type RedisBuilder = ContainerBuilder<RedisModule>;

/// The [`Module`] behind [`RedisBuilder`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RedisModule;

impl Redis {
    /// Describes a server of `redis:7-alpine`.
    pub fn builder() -> RedisBuilder {
        RedisBuilder::default()
    }

    /// Describes a server with the data that a checkpointed one had saved.
    pub fn builder_from(checkpoint: &Checkpoint) -> RedisBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `redis://host:port`.
    pub fn url(&self) -> String {
        let port = self.host_port(Protocol::Tcp, PORT).expect("the module exposes its port");
        format!("redis://{}:{port}", self.host())
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(format!("redis://{}", self.internal_addr(PORT)?))
    }
}

impl Deref for Redis {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Module for RedisModule {
    type Handle = Redis;

    fn defaults(&self) -> ContainerBuilder {
        let wait = Wait::for_probe("Redis to answer `PING`", probe);
        let mut builder = Container::builder(IMAGE).with_exposed_port(PORT).waiting_for(wait);
        builder.blueprint.adjust = Some(cache_seeded_data);
        builder
    }

    fn handle(&self, container: Container) -> Redis {
        Redis(container)
    }
}

/// An empty server has nothing to cache. With its own command, it may not save when it is halted.
fn cache_seeded_data(blueprint: &mut Blueprint) {
    if blueprint.seeded && blueprint.seed_key.is_some() && blueprint.command.is_none() {
        blueprint.warm_directories.push("/data".to_owned());
    }
}

async fn probe(container: Container) -> Verdict {
    match tokio::time::timeout(ANSWER_LIMIT, ping(&container)).await {
        // A server that wants a password is up too.
        Ok(Ok(answer)) if answer.starts_with("+PONG") || answer.starts_with("-NOAUTH") => Ok(()),
        Ok(Ok(answer)) if answer.is_empty() => Err("connections are closed at once".to_owned()),
        Ok(Ok(answer)) => Err(format!("it answers `{}`", answer.trim_end())),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("it does not answer".to_owned()),
    }
}

async fn ping(container: &Container) -> io::Result<String> {
    let mut stream = wait::connect(container, PORT).await?;
    stream.write_all(b"PING\r\n").await?;
    let mut answer = String::new();
    BufReader::new(stream.take(200)).read_line(&mut answer).await?;
    Ok(answer)
}
