//! What the test binaries in `tests/` have in common.

mod prerequisites;
mod push;
mod registry;
mod waiting;

use std::path::Path;

pub use prerequisites::{has_program, skip};
pub use push::busybox_layer;
pub use registry::Registry;
pub use waiting::eventually;

/// A shell and its usual tools.
pub const BUSYBOX: &str = "busybox:1.36";
/// The Redis module's image.
pub const REDIS: &str = "redis:7-alpine";
/// The Postgres module's image.
pub const POSTGRES: &str = "postgres:15-alpine";

/// The root of the checkout.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is inside the workspace")
}

/// A name that no other test or run uses.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:012x}", fastrand::u64(..1 << 48))
}
