//! A container, from the request that creates it to its removal.

pub(super) mod body;
mod changes;
pub(super) mod copies;
pub(super) mod exec;
pub(super) mod files;
pub(super) mod lifecycle;
pub(super) mod logs;
pub(super) mod options;
mod podman_follow;
