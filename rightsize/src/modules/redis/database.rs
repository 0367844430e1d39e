//! A fork of Redis or Valkey, as tests see it.

use crate::modules::{Database, Fork};
use crate::{BoxError, Resource, Result};

/// A private database on a Redis or Valkey server that has yet to be made.
///
/// It needs the feature `redis`.
#[derive(Clone, Debug)]
#[must_use = "nothing is copied until `start` is awaited, or a fixture starts it"]
pub struct RedisFork(pub(in crate::modules) Fork);

/// A numbered database of one test's own, on a Redis or Valkey server that it keeps alive.
///
/// Dropping its last clone empties it, and ends the connections that have selected it.
///
/// Its keys are its own, and so are the channels of their keyspace notifications. All forks share
/// the other channels, scripts and functions, users, `CONFIG SET`, memory, and any database that a
/// client selects by its number.
///
/// It needs the feature `redis`, which is on by default.
///
/// ```no_run
/// # async fn example(redis: rightsize::modules::Redis) -> rightsize::Result<()> {
/// let cache = redis.fork().start().await?;
/// let url = cache.url(); // for the code under test
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct RedisDatabase(Database);

impl RedisFork {
    /// Takes a free database, and copies into it what the seeds left in database 0.
    pub async fn start(self) -> Result<RedisDatabase> {
        self.0.start().await.map(RedisDatabase)
    }
}

#[diagnostic::do_not_recommend]
impl Resource for RedisFork {
    type Handle = RedisDatabase;

    async fn start(self) -> Result<RedisDatabase, BoxError> {
        Ok(Self::start(self).await?)
    }

    fn identity(&self) -> Result<Option<String>, BoxError> {
        self.0.identity()
    }

    async fn save(database: &RedisDatabase) -> Result<String, BoxError> {
        Fork::save(&database.0).await
    }

    async fn adopt(self, saved: &str) -> Result<RedisDatabase, BoxError> {
        self.0.adopt(saved).await.map(RedisDatabase)
    }
}

impl RedisDatabase {
    /// The URL for the test: `redis://host:port/number`, with any password.
    pub fn url(&self) -> String {
        self.0.url()
    }

    /// The URL for other members of the server's network.
    pub fn internal_url(&self) -> Result<String> {
        self.0.internal_url()
    }

    /// The address at which the test reaches the server.
    pub fn host(&self) -> &str {
        self.0.host()
    }

    /// The server's port on [`host`](Self::host).
    pub fn port(&self) -> u16 {
        self.0.port()
    }

    /// What a client gives to `SELECT`.
    pub fn number(&self) -> u32 {
        self.0.name().parse().expect("a fork is named by its number")
    }
}
