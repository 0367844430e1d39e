//! Redis, and private databases on it. Valkey shares all of this.

mod client;
mod database;
mod forks;
mod memory;
mod registry;
mod settings;
mod template;

use std::ops::Deref;

pub use self::database::{RedisDatabase, RedisFork};
pub(super) use self::forks::Server;
use super::Fork;
use super::support::{address, answering, ask, cache_if_seeded};
use crate::{BoxError, Checkpoint, Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "redis:7-alpine";
pub(super) const PORT: u16 = 6379;

/// A Redis server. It is ready once it answers `PING`.
///
/// It needs the feature `redis`, which is on by default.
///
/// ```
/// use rightsize::modules::{Redis, RedisDatabase};
///
/// rightsize::containers! {
///     #[shared]
///     Keys: Redis = Redis::builder();
///     Cache(keys: &Keys): RedisDatabase = keys.fork();
/// }
/// ```
///
/// With a [keyed seed](crate::ContainerBuilder::with_seed_key) and its default command it [starts
/// warm](crate::ContainerBuilder::with_warm_start), if the seeds have only read and written keys,
/// none of which expires, and the keys are all there after a halt.
#[derive(Clone, Debug)]
pub struct Redis(Server);

/// Describes a [`Redis`] server.
///
/// It needs the feature `redis`.
pub type RedisBuilder = ContainerBuilder<RedisModule>;

/// The [`Module`] behind [`RedisBuilder`].
///
/// It needs the feature `redis`.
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
        self.0.url(&address(self, PORT))
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(self.0.url(&self.internal_addr(PORT)?))
    }

    /// A numbered database of its own, with a copy of what the seeds left in database 0. Each key
    /// has the time to live that it had then.
    ///
    /// Up to 1,024 forks exist at once, from number 16 on, so the usual databases stay yours. From
    /// the first fork on, the server refuses `FLUSHALL` and `SWAPDB`, which would wipe other tests'
    /// keys. After a restart, and for a user that a test creates, that holds from the next fork on.
    ///
    /// - The module starts the server with `--databases 1041`; the last one keeps track of the
    ///   others. With a configuration file, or with an image or a command that does not run
    ///   `redis-server` or `valkey-server` directly, that is left to you: the usual 16 databases
    ///   give 14 forks.
    /// - A replica of a server with forks needs as many databases, which it has if it is this
    ///   module's too.
    /// - Redis before 7.4 would be slow to expire keys among so many databases, so the module sets
    ///   its `hz` to 500.
    /// - Forks need Redis 6 or later, no cluster mode, and seeds that fill at most 512 MiB. A
    ///   server that has evicted keys under an `allkeys` policy has no more forks.
    pub fn fork(&self) -> RedisFork {
        RedisFork(Fork::of(self.0.clone()))
    }
}

impl RedisBuilder {
    /// Has the server ask for a password. Its URLs then carry it, and `redis-cli` knows it in
    /// `exec`.
    pub fn with_password(self, password: impl AsRef<str>) -> Self {
        with_password(self, password.as_ref())
    }
}

pub(super) fn with_password<M: Module>(
    builder: ContainerBuilder<M>,
    password: &str,
) -> ContainerBuilder<M> {
    builder.with_env(settings::PASSWORD, password).with_image_adjustment(settings::require_password)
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
            .with_image_adjustment(|builder| Ok(settings::with_room_for_forks(builder)))
            .with_warm_start_check(memory::describe)
    }

    fn handle(&self, container: Container) -> Redis {
        Redis(Server::new(container))
    }

    async fn started(&self, server: &Redis) -> Result<(), BoxError> {
        server.0.prepare_forks().await
    }
}
