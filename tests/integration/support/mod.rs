//! What the topics have in common.

mod assertions;
mod guests;
mod ports;
mod prerequisites;
mod push;
mod registry;
mod scripts;
mod waiting;

use std::path::Path;

pub(crate) use assertions::{assert_mentions, assert_omits};
pub(crate) use guests::{idle, sh, shell};
pub(crate) use ports::free_port;
pub(crate) use prerequisites::{
    backend, has_program, in_ci, is_podman, is_under_test, not_applicable, skip,
};
pub(crate) use push::busybox_layer;
pub(crate) use registry::Registry;
pub(crate) use scripts::write_script;
pub(crate) use waiting::{CLEANUP, eventually};

/// A shell and its usual tools.
pub(crate) const BUSYBOX: &str = "busybox:1.36";
/// The Redis module's image.
pub(crate) const REDIS: &str = "redis:7-alpine";
/// The Postgres module's image.
pub(crate) const POSTGRES: &str = "postgres:15-alpine";

/// The root of the checkout.
pub(crate) fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is inside the workspace")
}

/// A name that no other test or run uses.
pub(crate) fn unique(prefix: &str) -> String {
    format!("{prefix}-{:012x}", fastrand::u64(..1 << 48))
}
