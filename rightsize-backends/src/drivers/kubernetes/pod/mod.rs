//! The pod that stands for a container, from its manifest to its removal.

pub(super) mod gate;
pub(super) mod lifecycle;
pub(super) mod manifest;
pub(super) mod sidecar;
pub(super) mod startup;
pub(super) mod status;
pub(super) mod watch;
