mod memory;

use std::ops::Deref;

use super::support::{address, answering, ask, cache_if_seeded};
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
            .with_warm_start_check(memory::describe)
    }

    fn handle(&self, container: Container) -> Redis {
        Redis(container)
    }
}
