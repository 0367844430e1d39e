//! Where a pass runs.

use std::env;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::backends::{self, DOCKER, KUBERNETES, MICROSANDBOX, NATIVE};
use crate::images::{self, Source};
use crate::workspace::Workspace;
use crate::{cluster, shell};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Environment {
    NoBackend,
    /// The native backend if it is usable, since it is the quickest, and otherwise Docker.
    AnyBackend,
    Backend(&'static str),
    DockerOverTls,
    /// Docker 26, with its images in containerd.
    NewDocker,
    Podman,
    /// The native backend without root. It is given `subordinate` ids or a `single` one.
    OrdinaryUser(&'static str),
    /// microsandbox on an emulated processor, for a machine without virtualisation.
    Emulator,
    Cluster,
}

impl Environment {
    /// Makes the choices that depend on this machine.
    pub(super) fn on_this_machine(self, workspace: &Workspace) -> Self {
        let is_usable = |backend| backends::obstacle(workspace, backend).is_none();
        match self {
            Self::AnyBackend => Self::Backend(if is_usable(NATIVE) { NATIVE } else { DOCKER }),
            Self::Backend(MICROSANDBOX) if !is_usable(MICROSANDBOX) => Self::Emulator,
            other => other,
        }
    }

    pub(super) fn backend(self) -> Option<&'static str> {
        match self {
            Self::NoBackend | Self::AnyBackend => None,
            Self::Backend(name) => Some(name),
            Self::DockerOverTls | Self::NewDocker | Self::Podman => Some(DOCKER),
            Self::OrdinaryUser(_) => Some(NATIVE),
            Self::Emulator => Some(MICROSANDBOX),
            Self::Cluster => Some(KUBERNETES),
        }
    }

    /// Why this machine cannot give it.
    pub(super) fn obstacle(self, workspace: &Workspace) -> Option<String> {
        let own = match self {
            Self::NoBackend | Self::AnyBackend | Self::Backend(_) => None,
            Self::DockerOverTls => shell::missing_program(&["docker", "openssl", "socat"]),
            Self::NewDocker => shell::lack_of_root()
                .or_else(|| shell::missing_program(&["docker", "ip", "micromamba", "mmdebstrap"])),
            Self::Podman => shell::lack_of_root()
                .or_else(|| shell::missing_program(&["docker", "ip", "podman"])),
            Self::OrdinaryUser(_) => shell::lack_of_root(),
            Self::Emulator => {
                let obstacle = shell::lack_of_root()
                    .or_else(|| shell::missing_program(&["qemu-system-x86_64"]));
                return obstacle
                    .map(|reason| format!("it is not usable, nor is its emulator: {reason}"));
            }
            Self::Cluster => return cluster::obstacle(),
        };
        own.or_else(|| backends::obstacle(workspace, self.backend()?))
    }

    pub(super) fn provide_core_images(self, workspace: &Workspace, source: Source) -> Result<()> {
        // The scripts of the last two are given the images.
        let Some(backend) =
            self.backend().filter(|_| !matches!(self, Self::Emulator | Self::Cluster))
        else {
            return Ok(());
        };
        // Some tests of every backend use Docker, and a new cache gets its images from there.
        if backend != DOCKER && backends::obstacle(workspace, DOCKER).is_none() {
            images::provide(workspace, DOCKER, &images::CORE, source)?;
        }
        images::provide(workspace, backend, &images::CORE, source)
    }

    /// A `cargo test` whose tests run here.
    pub(super) fn cargo_test(self, source: Source) -> Result<Command> {
        let mut cargo = if self == Self::Cluster { cluster::cargo()? } else { shell::cargo() };
        cargo.args(["test", "--no-fail-fast"]);
        cargo.envs(self.backend().map(|backend| ("RIGHTSIZE_BACKEND", backend)));
        if env::var_os("RUST_TEST_THREADS").is_none() {
            cargo.env("RUST_TEST_THREADS", self.threads().to_string());
        }
        let runner = self.runner(source)?;
        if !runner.is_empty() {
            cargo.arg(format!("--config=target.'cfg(all())'.runner={}", json!(runner)));
        }
        Ok(cargo)
    }

    fn threads(self) -> usize {
        match self {
            // Its one core would not boot more at once within the three minutes that msb allows.
            Self::Emulator => 1,
            // Most of a pod's start is spent waiting for the node.
            Self::Cluster => 6,
            // Tests mostly wait for a backend, so a small machine gains from more of them at once.
            _ => std::thread::available_parallelism().map_or(1, usize::from).max(3),
        }
    }

    /// A command that runs each test binary.
    fn runner(self, source: Source) -> Result<Vec<String>> {
        let script = |name| shell::environment(name).display().to_string();
        Ok(match self {
            Self::DockerOverTls => vec![script("with-tls")],
            Self::NewDocker => vec![script("with-new-docker")],
            Self::Podman => vec![script("with-podman")],
            Self::OrdinaryUser(ids) => {
                let home = shell::target_dir().join("users").join(ids);
                vec![script("as-user"), ids.to_owned(), home.display().to_string()]
            }
            Self::Emulator => {
                let images = images::names_or_archives(&images::CORE, source)?.join("\n");
                vec!["env".to_owned(), format!("KVM_IMAGES={images}"), script("with-kvm")]
            }
            _ => Vec::new(),
        })
    }
}
