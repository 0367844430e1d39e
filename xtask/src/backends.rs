use std::sync::Arc;

use anyhow::{Result, ensure};
use rightsize_backends::{Backend, Driver};

use crate::shell;

#[derive(Clone)]
pub(crate) struct Usable {
    pub(crate) name: &'static str,
    pub(crate) backend: Arc<dyn Backend>,
}

#[derive(Default)]
pub(crate) struct Backends {
    pub(crate) usable: Vec<Usable>,
    /// Each as `name: reason`.
    pub(crate) unusable: Vec<String>,
}

/// Tries every built-in backend, or only the one named.
pub(crate) async fn survey(only: Option<&str>) -> Result<Backends> {
    let is_wanted =
        |driver: &&Driver| only.is_none_or(|name| driver.name().eq_ignore_ascii_case(name));
    ensure!(
        Driver::all().any(|driver| is_wanted(&driver)),
        "there is no backend `{}`\nhint: the backends are `{}`",
        only.unwrap_or_default(),
        Driver::all().map(Driver::name).collect::<Vec<_>>().join("`, `")
    );
    let mut backends = Backends::default();
    for driver in Driver::all().filter(is_wanted) {
        match driver.connect().await {
            Ok(backend) => backends.usable.push(Usable { name: driver.name(), backend }),
            Err(failure) => backends.unusable.push(format!("{}: {failure}", driver.name())),
        }
    }
    let reasons = backends.unusable.join("\n");
    ensure!(!backends.usable.is_empty(), "no backend is usable\n{reasons}");
    ensure!(reasons.is_empty() || !shell::in_ci(), "CI needs every backend\n{reasons}");
    Ok(backends)
}
