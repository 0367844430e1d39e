//! How pods reach each other, and how the test reaches them.

pub(super) mod forward;
pub(super) mod relay;
pub(super) mod service;
pub(super) mod sockets;
