//! Networks, their addresses, and the way back to this machine.

pub(super) mod bridge;
pub(super) mod host_access;
pub(super) mod subnets;
