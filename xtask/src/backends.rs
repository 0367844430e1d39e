//! Which backends this machine can use.

use anyhow::{Result, ensure};

use crate::cluster;
use crate::workspace::Workspace;

pub(crate) const DOCKER: &str = "docker";
pub(crate) const NATIVE: &str = "native";
pub(crate) const MICROSANDBOX: &str = "microsandbox";
pub(crate) const KUBERNETES: &str = "kubernetes";

const ALL: [&str; 4] = [DOCKER, NATIVE, MICROSANDBOX, KUBERNETES];

#[derive(Default)]
pub(crate) struct Backends {
    /// Those that run on this machine itself.
    pub(crate) usable: Vec<&'static str>,
    /// Whether a Kubernetes cluster can be started.
    pub(crate) has_cluster: bool,
    /// Each as `name: reason`.
    pub(crate) unusable: Vec<String>,
}

/// Why a backend that runs on this machine itself is not usable.
pub(crate) fn obstacle(workspace: &Workspace, backend: &str) -> Option<String> {
    match workspace.ask(backend).arg("connect").output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).trim().replace("Error: ", "")),
        Err(error) => Some(error.to_string()),
    }
}

/// Tries every built-in backend, or only the one named.
pub(crate) fn survey(workspace: &Workspace, only: Option<&str>) -> Result<Backends> {
    let is_wanted = |name: &&str| only.is_none_or(|only| name.eq_ignore_ascii_case(only));
    ensure!(
        ALL.iter().any(is_wanted),
        "there is no backend `{}`\nhint: the backends are `{}`",
        only.unwrap_or_default(),
        ALL.join("`, `")
    );
    let mut backends = Backends::default();
    for name in ALL.into_iter().filter(is_wanted) {
        let obstacle =
            if name == KUBERNETES { cluster::obstacle() } else { obstacle(workspace, name) };
        match obstacle {
            Some(reason) => backends.unusable.push(format!("{name}: {reason}")),
            None if name == KUBERNETES => backends.has_cluster = true,
            None => backends.usable.push(name),
        }
    }
    let has_any = !backends.usable.is_empty() || backends.has_cluster;
    ensure!(has_any, "no backend is usable\n{}", backends.unusable.join("\n"));
    Ok(backends)
}
