//! Ready-made servers. Each is a cargo feature, and uses only what a module of yours can.

#[cfg(feature = "memcached")]
mod memcached;
#[cfg(feature = "minio")]
mod minio;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "mysql", feature = "postgres"))]
#[cfg_attr(
    not(all(feature = "mysql", feature = "postgres")),
    allow(dead_code, unused_imports, reason = "each of the two uses only a part")
)]
mod scripts;
#[allow(dead_code, reason = "each module uses a part of it, and any of them may be off")]
mod support;
#[cfg(feature = "valkey")]
mod valkey;

#[cfg(feature = "memcached")]
pub use memcached::{Memcached, MemcachedBuilder, MemcachedModule};
#[cfg(feature = "minio")]
pub use minio::{Minio, MinioBuilder, MinioModule};
#[cfg(feature = "mongodb")]
pub use mongodb::{MongoDb, MongoDbBuilder, MongoDbModule};
#[cfg(feature = "mariadb")]
pub use mysql::mariadb::{MariaDb, MariaDbBuilder};
#[cfg(feature = "mysql")]
pub use mysql::{MySql, MySqlBuilder, MySqlModule};
#[cfg(feature = "nats")]
pub use nats::{Nats, NatsBuilder, NatsModule};
#[cfg(feature = "postgres")]
pub use postgres::{Postgres, PostgresBuilder, PostgresModule};
#[cfg(feature = "rabbitmq")]
pub use rabbitmq::{RabbitMq, RabbitMqBuilder, RabbitMqModule};
#[cfg(feature = "redis")]
pub use redis::{Redis, RedisBuilder, RedisDatabase, RedisFork, RedisModule};
#[cfg(feature = "valkey")]
pub use valkey::{Valkey, ValkeyBuilder, ValkeyModule};

pub use crate::fixture::{Database, Fork, Forkable};
