//! Ready-made servers. Each is a cargo feature.

#[cfg(feature = "redis")]
mod redis;

#[cfg(feature = "redis")]
pub use redis::{Redis, RedisBuilder, RedisModule};
