//! Pulling, building and storing images, and the checkpoints that are made of them.

pub(super) mod build;
pub(super) mod checkpoints;
pub(super) mod pull;
pub(super) mod store;
