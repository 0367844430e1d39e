//! What the drivers share that have no engine, and give each container a supervising process.
//!
//! A supervisor is found through the socket in its container's directory. It keeps the workload's
//! output in a [`journal`], and tells the [`status`] to whoever asks or waits.

pub(crate) mod calls;
pub(crate) mod context;
pub(crate) mod journal;
pub(crate) mod logs;
pub(crate) mod name_server;
pub(crate) mod status;
pub(crate) mod wire;
