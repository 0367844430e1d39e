//! Ready-made servers. Each uses only what a [module of yours](crate::Module) can.
//!
//! ```
//! use rightsize::modules::{Database, Postgres};
//!
//! rightsize::containers! {
//!     #[shared]
//!     Pg: Postgres = Postgres::builder().with_sqlx_migrations("migrations");
//!     Db(pg: &Pg): Database = pg.fork();
//! }
//! ```
//!
//! A module's builder has every method of [`ContainerBuilder`](crate::ContainerBuilder), and its handle
//! derefs to [`Container`](crate::Container). It is ready when its protocol answers, whatever its log says.
//!
//! Each needs the cargo feature of its name in lower case, as do its `…Builder` and `…Module`.
//! `postgres` and `redis` are on by default. The others are `mariadb`, `memcached`, `minio`, `mongodb`,
//! `mysql`, `nats`, `rabbitmq` and `valkey`, none of which adds a crate to those of the default features.
//!
//! The login of the SQL servers and of MinIO may come from files, as with `POSTGRES_PASSWORD_FILE`. The
//! module must know it too, so the file has to come from a copy or a mount.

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
