//! Where this process stands in relation to the engine.

use std::net::IpAddr;

use serde_json::Value;

use super::Transport;
use super::address::{Address, is_this_machine};
use super::descriptions::Container;
use super::own_container::{self, Life};
use crate::oci::docker_config::variable;
use crate::{Failure, Result};

const LOOPBACK: &str = "127.0.0.1";

pub(crate) struct Locality {
    /// Where this process reaches published ports.
    pub(crate) host: String,
    /// The address of the engine's machine that they are bound to. Empty means all.
    pub(crate) bound_to: String,
    /// Whether a path means the same to the engine as to us.
    pub(crate) shares_files: bool,
    /// Whether the engine's containers can get to our loopback.
    pub(crate) shares_network: bool,
    /// Without them, as is usual for a rootless engine on cgroup v1, it can neither limit nor
    /// pause.
    pub(crate) has_cgroups: bool,
    /// The engine's containers that this process may be in.
    pub(crate) own_containers: Vec<Life>,
}

impl Locality {
    pub(super) async fn detect(engine: &Transport, address: &Address) -> Result<Self> {
        let own = own_container::inspect(engine).await;
        let own_containers = match &own {
            Some(own) => own_container::candidates(engine, own).await.unwrap_or_default(),
            None => Vec::new(),
        };
        Ok(Self { own_containers, ..Self::reach(engine, address, own).await? })
    }

    async fn reach(engine: &Transport, address: &Address, own: Option<Container>) -> Result<Self> {
        if let Some(host) = variable("RIGHTSIZE_HOST") {
            return Ok(Self::remote(&checked(&host)?));
        }
        if let Address::Tcp { host, .. } = address {
            return Ok(Self::remote(host));
        }
        if let Some(own) = own
            && let Some(sibling) = Self::from_container(engine, own).await
        {
            return Ok(sibling);
        }
        let mut local = Self { shares_files: true, shares_network: true, ..Self::remote(LOOPBACK) };
        if may_be_rootless(address)
            && let Ok(info) = engine.info().await
            && info.security_options.iter().any(|option| option == "name=rootless")
        {
            local.shares_network = false;
            local.has_cgroups = info.memory_limit;
        }
        Ok(local)
    }

    /// Even a loopback address may be a tunnel's end, so nothing counts as shared.
    fn remote(host: &str) -> Self {
        let (host, bound_to) =
            if is_this_machine(host) { (LOOPBACK, LOOPBACK) } else { (host, "") };
        Self::apart(host, bound_to)
    }

    fn apart(host: &str, bound_to: &str) -> Self {
        let (host, bound_to) = (host.to_owned(), bound_to.to_owned());
        Self {
            host,
            bound_to,
            shares_files: false,
            shares_network: false,
            has_cgroups: true,
            own_containers: Vec::new(),
        }
    }

    /// For a process in one of this engine's own containers, which has been given the socket.
    async fn from_container(engine: &Transport, own: Container) -> Option<Self> {
        if own.host_config.network_mode == "host" {
            return Some(Self { shares_network: true, ..Self::remote(LOOPBACK) });
        }
        // Its ports are bound outside the virtual machine that has the gateway.
        let version: Value = engine.read("/version").await.ok()?;
        if version["Platform"]["Name"].as_str().is_some_and(|it| it.contains("Docker Desktop")) {
            return Some(Self::apart("host.docker.internal", LOOPBACK));
        }
        let networks = own.network_settings.networks.into_values();
        let gateway = networks.map(|it| it.gateway).filter(|it| !it.is_empty()).min()?;
        Some(Self::apart(&gateway, &gateway))
    }
}

fn checked(host: &str) -> Result<String> {
    let host = host.trim_matches(['[', ']']).to_lowercase();
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if is_name || host.parse::<IpAddr>().is_ok() {
        return Ok(host);
    }
    Err(Failure::other("`RIGHTSIZE_HOST` is not a host name or an IP address")
        .with_hint("give the engine's machine, without a scheme or a port"))
}

/// Asking the engine is slow, and one whose socket is root's needs no asking.
fn may_be_rootless(address: &Address) -> bool {
    match address {
        #[cfg(target_os = "linux")]
        Address::Socket(path) => {
            path.metadata().is_ok_and(|socket| std::os::unix::fs::MetadataExt::uid(&socket) != 0)
        }
        _ => false,
    }
}
