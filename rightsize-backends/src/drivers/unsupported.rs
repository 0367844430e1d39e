//! Stands in for the native and microsandbox drivers on the systems that they do not run on.

use std::env::consts::{ARCH, OS};
use std::sync::Arc;

use crate::{Backend, Failure, Result};

pub(crate) async fn connect() -> Result<Arc<dyn Backend>> {
    Err(Failure::other(format!("it needs Linux on x86_64 or aarch64, and this is {OS} on {ARCH}"))
        .with_hint("use `RIGHTSIZE_BACKEND=docker`"))
}
