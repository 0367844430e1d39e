use std::ops::Deref;

use super::redis::{PORT, RedisModule};
use super::support::address;
use crate::{Checkpoint, Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "valkey/valkey:9.0-alpine";

/// A Valkey server. It is ready once it answers `PING`.
#[derive(Clone, Debug)]
pub struct Valkey(Container);

/// Describes a [`Valkey`] server.
pub type ValkeyBuilder = ContainerBuilder<ValkeyModule>;

/// The [`Module`] behind [`ValkeyBuilder`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ValkeyModule;

impl Valkey {
    /// Describes a server of `valkey/valkey:9.0-alpine`.
    pub fn builder() -> ValkeyBuilder {
        ValkeyBuilder::default()
    }

    /// Describes a server with the data that a checkpointed one had saved.
    pub fn builder_from(checkpoint: &Checkpoint) -> ValkeyBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `redis://host:port`. Not every client knows `valkey://`.
    pub fn url(&self) -> String {
        format!("redis://{}", address(self, PORT))
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(format!("redis://{}", self.internal_addr(PORT)?))
    }
}

impl Deref for Valkey {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Module for ValkeyModule {
    type Handle = Valkey;

    fn defaults(&self) -> ContainerBuilder {
        RedisModule.defaults().with_image(IMAGE)
    }

    fn handle(&self, container: Container) -> Valkey {
        Valkey(container)
    }
}
