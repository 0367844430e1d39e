//! Commands in a pod, and the copies that are made with them.

pub(super) mod command;
pub(super) mod files;
pub(super) mod launch;
