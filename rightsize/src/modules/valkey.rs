use std::ops::Deref;

use super::Fork;
use super::redis::{PORT, RedisFork, RedisModule, Server, with_password};
use super::support::address;
use crate::{BoxError, Checkpoint, Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "valkey/valkey:9.0-alpine";

/// A Valkey server. It is ready once it answers `PING`.
///
/// It needs the feature `valkey`.
///
/// ```
/// use rightsize::modules::{RedisDatabase, Valkey};
///
/// rightsize::containers! {
///     #[shared]
///     Keys: Valkey = Valkey::builder();
///     Cache(keys: &Keys): RedisDatabase = keys.fork();
/// }
/// ```
///
/// Its forks and warm starts are like those of [`Redis`](super::Redis).
#[derive(Clone, Debug)]
pub struct Valkey(Server);

/// Describes a [`Valkey`] server.
///
/// It needs the feature `valkey`.
pub type ValkeyBuilder = ContainerBuilder<ValkeyModule>;

/// The [`Module`] behind [`ValkeyBuilder`].
///
/// It needs the feature `valkey`.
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
        self.0.url(&address(self, PORT))
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(self.0.url(&self.internal_addr(PORT)?))
    }

    /// A numbered database of its own, with a copy of what the seeds left in database 0.
    ///
    /// From the first fork on, the server refuses `FLUSHALL` and `SWAPDB`.
    pub fn fork(&self) -> RedisFork {
        RedisFork(Fork::of(self.0.clone()))
    }
}

impl ValkeyBuilder {
    /// Has the server ask for a password, which its URLs then carry.
    pub fn with_password(self, password: impl AsRef<str>) -> Self {
        with_password(self, password.as_ref())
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
        Valkey(Server::new(container))
    }

    async fn started(&self, server: &Valkey) -> Result<(), BoxError> {
        server.0.prepare_forks().await
    }
}
