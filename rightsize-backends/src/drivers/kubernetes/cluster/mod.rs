//! Finding the cluster, calling its API, and owning objects there.
//!
//! A throttled call is repeated after the pause that the server asks for. Watches and followed logs
//! are resumed where they dropped, through an outage of up to a minute. A command that drops is an
//! error, and a forwarded connection that drops is closed.

pub(super) mod api;
pub(super) mod channel;
pub(super) mod connection;
pub(super) mod lease;
pub(super) mod settings;
pub(super) mod tls;
