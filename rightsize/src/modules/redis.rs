use std::io;
use std::ops::Deref;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::support::{address, answering, ask, cache_if_seeded, connect};
use crate::{Checkpoint, Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "redis:7-alpine";
pub(super) const PORT: u16 = 6379;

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
        format!("redis://{}", address(self, PORT))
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
        // A server that wants a password is up too.
        let wait = answering("the server to answer `PING`", PORT, |_, stream| {
            ask(stream, "PING\r\n", &["+PONG", "-NOAUTH"])
        });
        Container::builder(IMAGE)
            .with_exposed_port(PORT)
            .waiting_for(wait)
            .with_adjustment(|builder| Ok(cache_if_seeded(builder, &[], "/data")))
            .with_warm_start_condition(saves_everything)
    }

    fn handle(&self, container: Container) -> Redis {
        Redis(container)
    }
}

async fn saves_everything(server: Container) -> bool {
    info(&server).await.is_ok_and(|info| has_only_keys(&info))
}

async fn info(redis: &Container) -> io::Result<String> {
    let (mut stream, mut info) = (connect(&address(redis, PORT)).await?, String::new());
    stream.write_all(b"INFO commandstats\r\nINFO keyspace\r\nQUIT\r\n").await?;
    stream.read_to_string(&mut info).await.map(|_| info)
}

/// Settings, users and scripts are not saved, and a key that expires would be gone in a later run.
fn has_only_keys(info: &str) -> bool {
    let is_lost = |line: &str| {
        ["-", "cmdstat_config", "cmdstat_acl", "cmdstat_script", "cmdstat_module"]
            .iter()
            .any(|start| line.starts_with(start))
            || line.starts_with("db") && !line.contains(",expires=0,")
    };
    !info.lines().any(is_lost)
}
