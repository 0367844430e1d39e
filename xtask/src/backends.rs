use std::sync::Arc;

use anyhow::{Result, ensure};
use rightsize_backends::{Backend, Driver};

use crate::{cluster, emulator, shell};

#[derive(Clone)]
pub(crate) struct Usable {
    pub(crate) name: &'static str,
    pub(crate) backend: Arc<dyn Backend>,
}

#[derive(Default)]
pub(crate) struct Backends {
    pub(crate) usable: Vec<Usable>,
    /// Whether a Kubernetes cluster can be started.
    pub(crate) has_cluster: bool,
    /// Whether microsandbox is to run in the emulator.
    pub(crate) is_emulated: bool,
    /// Each as `name: reason`.
    pub(crate) unusable: Vec<String>,
}

impl Backends {
    /// Docker, if it answers and only others are under test, since some tests use it regardless.
    pub(crate) async fn helper(&self) -> Option<Usable> {
        let docker = Driver::automatic().find(|driver| driver.name() == "docker")?;
        if self.usable.is_empty() || self.usable.iter().any(|it| it.name == docker.name()) {
            return None;
        }
        Some(Usable { name: docker.name(), backend: docker.connect().await.ok()? })
    }
}

/// Tries every built-in backend, or only the one named.
pub(crate) async fn survey(only: Option<&str>, has_emulator: bool) -> Result<Backends> {
    let is_wanted = |name: &str| only.is_none_or(|only| name.eq_ignore_ascii_case(only));
    let names: Vec<_> = Driver::automatic().map(Driver::name).chain([cluster::BACKEND]).collect();
    ensure!(
        names.iter().any(|name| is_wanted(name)),
        "there is no backend `{}`\nhint: the backends are `{}`",
        only.unwrap_or_default(),
        names.join("`, `")
    );
    let mut backends = Backends::default();
    for driver in Driver::automatic().filter(|driver| is_wanted(driver.name())) {
        if has_emulator && driver.name() == emulator::BACKEND {
            backends.is_emulated = true;
            continue;
        }
        match driver.connect().await {
            Ok(backend) => backends.usable.push(Usable { name: driver.name(), backend }),
            Err(failure) => backends.unusable.push(format!("{}: {failure}", driver.name())),
        }
    }
    if is_wanted(cluster::BACKEND) {
        match cluster::obstacle() {
            None => backends.has_cluster = true,
            Some(reason) => backends.unusable.push(format!("{}: {reason}", cluster::BACKEND)),
        }
    }
    let reasons = backends.unusable.join("\n");
    let has_any = !backends.usable.is_empty() || backends.has_cluster || backends.is_emulated;
    ensure!(has_any, "no backend is usable\n{reasons}");
    ensure!(reasons.is_empty() || !shell::in_ci(), "CI needs every backend\n{reasons}");
    Ok(backends)
}
