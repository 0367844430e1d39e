//! Which tests run where.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::backends::Backends;
use crate::{cluster, emulator, shell};

const SAME_ON_EVERY_BACKEND: &[&str] = &["caught::", "each_misuse_is_an_error"];

/// One `cargo test`, on one backend in one setting.
pub(crate) struct Pass {
    pub(crate) name: String,
    backend: &'static str,
    /// Arguments that choose the packages.
    packages: Vec<String>,
    /// The test binaries to run. None means all, with the unit tests and the docs' examples.
    binaries: &'static [&'static str],
    /// For the test binaries.
    filters: &'static [&'static str],
    /// Filters of the tests to leave out.
    skips: Vec<&'static str>,
    /// A command that runs each test binary.
    runner: Vec<String>,
}

/// What can run on this machine, and `name: reason` for what cannot.
#[derive(Default)]
pub(crate) struct Passes {
    pub(crate) runnable: Vec<Pass>,
    pub(crate) skipped: Vec<String>,
}

impl Passes {
    pub(crate) fn on(backends: &Backends) -> Self {
        let mut passes = Self { skipped: backends.unusable.clone(), ..Self::default() };
        for backend in backends.usable.iter().map(|usable| usable.name) {
            passes.runnable.push(match backend {
                emulator::BACKEND => Pass::on_microvms(),
                _ if passes.runnable.is_empty() => Pass::whole(backend),
                _ => Pass { skips: SAME_ON_EVERY_BACKEND.to_vec(), ..Pass::whole(backend) },
            });
            match backend {
                "docker" => passes.add_other_engines(),
                "native" => passes.add_ordinary_users(),
                _ => {}
            }
        }
        passes.runnable.extend(backends.has_cluster.then(Pass::on_cluster));
        passes
    }

    fn add(&mut self, pass: Pass, obstacle: Option<&str>) {
        match obstacle {
            None => self.runnable.push(pass),
            Some(reason) => self.skipped.push(format!("{}: {reason}", pass.name)),
        }
    }

    fn add_other_engines(&mut self) {
        let contract = |name: &str, runner| Pass {
            name: name.to_owned(),
            binaries: &["contract"],
            skips: vec!["gigabyte", "never_stops_writing"],
            runner: vec![script(runner)],
            ..Pass::whole("docker")
        };
        let for_tls = first_missing(&["docker", "openssl", "socat"]);
        self.add(contract("docker, over TLS", "with-tls"), for_tls.as_deref());
        let for_podman = first_missing(&["docker", "ip", "podman"]);
        let for_podman = for_podman.as_deref().or((!shell::is_root()).then_some("it needs root"));
        self.add(contract("docker, on Podman", "with-podman"), for_podman);
    }

    fn add_ordinary_users(&mut self) {
        for (ids, setting) in [("subordinate", "subordinate ids"), ("single", "one id")] {
            let home = shell::target_dir().join("users").join(ids);
            let pass = Pass {
                name: format!("native, as a user with {setting}"),
                binaries: &["contract", "native", "warm"],
                skips: vec!["gigabyte"],
                runner: vec![script("as-user"), ids.to_owned(), text(&home)],
                ..Pass::whole("native")
            };
            self.add(pass, (!shell::is_root()).then_some("only root can become another user"));
        }
    }
}

impl Pass {
    fn whole(backend: &'static str) -> Self {
        Self {
            name: backend.to_owned(),
            backend,
            // The same for every pass in this workspace, so that nothing is built twice.
            packages: vec!["--workspace".to_owned(), "--all-features".to_owned()],
            binaries: &[],
            filters: &[],
            skips: Vec::new(),
            runner: Vec::new(),
        }
    }

    fn on_microvms() -> Self {
        Self {
            binaries: &["contract", "microsandbox", "quickstart"],
            ..Self::whole(emulator::BACKEND)
        }
    }

    pub(crate) fn emulated(
        part: &str,
        images: &str,
        filters: &'static [&'static str],
        skips: Vec<&'static str>,
    ) -> Self {
        let name = format!("{} in the emulator, {part}", emulator::BACKEND);
        let (images, emulator) = (format!("KVM_IMAGES={images}"), script("with-kvm"));
        // Its one core would not boot more at once within the three minutes that msb allows.
        let runner = vec!["env".to_owned(), "RUST_TEST_THREADS=1".to_owned(), images, emulator];
        Self { name, filters, skips, runner, ..Self::on_microvms() }
    }

    /// Narrows an emulated pass to the contract suite, and stretches its timeouts by `scale`.
    pub(crate) fn patient(mut self, scale: u32) -> Self {
        self.runner.insert(1, format!("RIGHTSIZE_TIMEOUT_SCALE={scale}"));
        Self { binaries: &["contract"], ..self }
    }

    /// The tests of the optional modules, which are a workspace of their own.
    pub(crate) fn services(backend: &'static str) -> Self {
        let packages = vec![
            "--manifest-path=tests/services/Cargo.toml".to_owned(),
            format!("--target-dir={}", text(&shell::target_dir())),
        ];
        Self { name: format!("services on {backend}"), packages, ..Self::whole(backend) }
    }

    fn on_cluster() -> Self {
        Self {
            binaries: &["contract", "kubernetes", "modules", "quickstart"],
            filters: &[
                // Most of a pod's start is spent waiting for the node.
                "--test-threads=6",
                // These restart a container, or need the warm starts that rest on that.
                "--skip=restarts::",
                "--skip=forks_survive_a_restart",
                "--skip=starts_from_the_cached_state",
                "--skip=a_keyed_seed_runs_once",
                // Each of its connections would be a port forward, for minutes in all.
                "--skip=a_thousand_forks",
            ],
            ..Self::whole(cluster::BACKEND)
        }
    }

    /// Whether it leaves the choice of tests to the arguments of `cargo xtask test`.
    pub(crate) fn is_whole(&self) -> bool {
        self.binaries.is_empty()
    }

    pub(crate) fn command(&self, arguments: &[String]) -> Result<Command> {
        if self.backend == cluster::BACKEND {
            let mut cargo = cluster::cargo_test(self.binaries)?;
            cargo.args(["--no-fail-fast", "--"]).args(self.filters);
            return Ok(cargo);
        }
        let mut cargo = shell::cargo();
        cargo.args(["test", "--no-fail-fast"]).args(&self.packages);
        cargo.env("RIGHTSIZE_BACKEND", self.backend);
        // Tests mostly wait for an engine, so a small machine gains from more of them at once.
        if env::var_os("RUST_TEST_THREADS").is_none() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            cargo.env("RUST_TEST_THREADS", cores.max(3).to_string());
        }
        if !self.runner.is_empty() {
            cargo.arg(format!("--config=target.'cfg(all())'.runner={}", json!(self.runner)));
        }
        cargo.args(self.binaries.iter().map(|binary| format!("--test={binary}")));
        if self.is_whole() && !arguments.is_empty() {
            cargo.args(arguments);
        } else {
            cargo.arg("--").args(self.filters);
            cargo.args(self.skips.iter().map(|filter| format!("--skip={filter}")));
        }
        Ok(cargo)
    }
}

fn first_missing(programs: &[&str]) -> Option<String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&&str| !env::split_paths(&path).any(|dir| dir.join(name).is_file());
    programs.iter().find(is_missing).map(|name| format!("`{name}` is not installed"))
}

fn script(name: &str) -> String {
    text(&shell::workspace_root().join("tests").join(name))
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
