//! Ready-made servers. Each is a cargo feature.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;

#[cfg(feature = "postgres")]
pub use postgres::{Database, Fork, Postgres, PostgresBuilder, PostgresModule};
#[cfg(feature = "redis")]
pub use redis::{Redis, RedisBuilder, RedisModule};
