//! Where to look for an engine: where the `docker` command would, and then at the usual sockets.

use std::env;
use std::fmt::{self, Display};
use std::path::PathBuf;

use super::address::Address;
use crate::oci::docker_config::{self, variable};
use crate::{Failure, Result, host};

pub(super) struct Candidate {
    pub(super) address: Address,
    /// The directory of `ca.pem`, `cert.pem` and `key.pem`, if the engine speaks TLS.
    pub(super) certificates: Option<PathBuf>,
    /// The setting that names it, or the product that usually listens there.
    origin: String,
    is_named: bool,
}

impl Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tls = if self.certificates.is_some() { ", over TLS" } else { "" };
        write!(formatter, "`{}` ({}{tls})", self.address, self.origin)
    }
}

/// An engine that a setting names is the only candidate.
pub(super) fn candidates() -> Result<Vec<Candidate>> {
    if let Some(host) = variable("DOCKER_HOST") {
        return Ok(vec![from_variables(&host)?]);
    }
    let context = match variable("DOCKER_CONTEXT") {
        Some(name) => Some(name),
        None => {
            let config = docker_config::read(&docker_config::directory().join("config.json"))?;
            config["currentContext"].as_str().map(str::to_owned)
        }
    };
    match context.filter(|name| name != "default") {
        Some(name) => Ok(vec![from_context(&name)?]),
        None => Ok(usual()),
    }
}

/// Whether an engine is named or installed. One that has stopped may have taken its socket along.
pub(super) fn expects_engine(candidates: &[Candidate]) -> bool {
    let has_socket = |it: &Candidate| matches!(&it.address, Address::Socket(path) if path.exists());
    let search_path = env::var_os("PATH").unwrap_or_default();
    // Debian has it in `/usr/sbin`, which is on no ordinary user's path.
    let has_engine = |directory: PathBuf| {
        [&directory, &directory.with_file_name("sbin")]
            .iter()
            .any(|it| it.join("dockerd").is_file())
    };
    candidates.iter().any(|candidate| candidate.is_named || has_socket(candidate))
        || env::split_paths(&search_path).any(has_engine)
}

fn from_variables(host: &str) -> Result<Candidate> {
    let origin = "`DOCKER_HOST`".to_owned();
    let tls = variable("DOCKER_TLS_VERIFY").or(variable("DOCKER_TLS")).is_some()
        || host.to_lowercase().starts_with("https://");
    let address = Address::parse(host, &origin, tls)?;
    let certificates = (tls && matches!(address, Address::Tcp { .. }))
        .then(|| variable("DOCKER_CERT_PATH").map_or_else(docker_config::directory, PathBuf::from));
    Ok(Candidate { address, certificates, origin, is_named: true })
}

fn from_context(name: &str) -> Result<Candidate> {
    let origin = format!("the Docker context `{}`", name.escape_debug());
    let store = docker_config::directory().join("contexts");
    let part = |kind: &str| store.join(kind).join(host::sha256(name));
    let metadata = docker_config::read(&part("meta").join("meta.json"))?;
    let host = metadata["Endpoints"]["docker"]["Host"].as_str().ok_or_else(|| {
        Failure::other(format!("{origin} is not in `{}`", store.display()))
            .with_hint("choose one of `docker context ls`, or set `DOCKER_CONTEXT=default`")
    })?;
    let certificates = Some(part("tls").join("docker")).filter(|directory| directory.is_dir());
    Ok(Candidate {
        address: Address::parse(host, &origin, certificates.is_some())?,
        certificates,
        origin,
        is_named: true,
    })
}

fn usual() -> Vec<Candidate> {
    let candidate = |product: &str, address| Candidate {
        address,
        certificates: None,
        origin: product.to_owned(),
        is_named: false,
    };
    if cfg!(windows) {
        let pipes = [("Docker", "docker_engine"), ("Podman", "podman-machine-default")];
        let pipe = |(product, name)| candidate(product, Address::Pipe(format!("//./pipe/{name}")));
        return pipes.map(pipe).into();
    }
    let (root, home) = (Some(PathBuf::from("/")), env::home_dir());
    let runtime = variable("XDG_RUNTIME_DIR").map(PathBuf::from);
    let colima = variable("COLIMA_HOME").map(PathBuf::from);
    let temporary = cfg!(target_os = "macos").then(env::temp_dir);
    let sockets = [
        ("Docker", &root, "var/run/docker.sock"),
        ("rootless Docker", &runtime, "docker.sock"),
        ("Docker Desktop", &home, ".docker/run/docker.sock"),
        ("Docker Desktop", &home, ".docker/desktop/docker.sock"),
        ("Colima", &colima, "default/docker.sock"),
        ("Colima", &home, ".colima/default/docker.sock"),
        ("Colima", &home, ".config/colima/default/docker.sock"),
        ("OrbStack", &home, ".orbstack/run/docker.sock"),
        ("Rancher Desktop", &home, ".rd/docker.sock"),
        ("rootless Podman", &runtime, "podman/podman.sock"),
        ("Podman", &root, "run/podman/podman.sock"),
        ("Podman", &temporary, "podman/podman-machine-default-api.sock"),
    ];
    let socket = |(product, base, path): (_, &Option<PathBuf>, _)| {
        Some(candidate(product, Address::Socket(base.as_ref()?.join(path))))
    };
    sockets.into_iter().filter_map(socket).collect()
}
