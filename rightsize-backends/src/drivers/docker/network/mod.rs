//! Networks, their addresses, and the way back to this machine.

pub(super) mod bridge;
pub(super) mod host_access;
pub(super) mod partition;
mod sender;
pub(super) mod sidecar;
mod splice;
pub(super) mod subnets;
