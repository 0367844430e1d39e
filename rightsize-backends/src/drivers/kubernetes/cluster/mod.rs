//! Finding the cluster, calling its API, and owning objects there.

pub(super) mod api;
pub(super) mod channel;
pub(super) mod connection;
pub(super) mod lease;
pub(super) mod settings;
pub(super) mod tls;
