use std::fs;
use std::net::Ipv4Addr;

use bollard::models::{
    EndpointSettings, Ipam, IpamConfig, NetworkConnectRequest, NetworkCreateRequest,
};

use super::subnets;
use crate::drivers::docker::Docker;
use crate::drivers::docker::errors::found;
use crate::{ContainerSpec, ExtraNetwork, Failure, Labels, Result, host};

/// Whether a network's members can make connections to the outside.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Egress {
    Open,
    Closed,
}

/// The network that the container is on, if not the default bridge.
pub(crate) fn network_of(spec: &ContainerSpec) -> Option<String> {
    if spec.network_disabled { Some(closed_network(&spec.name)) } else { spec.network.clone() }
}

/// The engine publishes no ports of a container without a network, or on an internal one. So one
/// whose network is disabled gets a bridge to itself, which leads nowhere.
pub(crate) fn closed_network(container: &str) -> String {
    format!("{container}-closed")
}

impl Docker {
    /// The engine's own pools give about 30 networks, so each of ours names a small subnet.
    pub(crate) async fn ensure_network(
        &self,
        name: &str,
        labels: &Labels,
        egress: Egress,
    ) -> Result<()> {
        if found(self.transport.network(name).await)?.is_some() {
            return Ok(());
        }
        let option = match egress {
            Egress::Closed => Some(("com.docker.network.bridge.enable_ip_masquerade", "false")),
            // Podman routes between its networks unless it is told not to.
            Egress::Open => self.is_podman.then_some(("isolate", "true")),
        };
        let routes = subnets::routes(&fs::read_to_string("/proc/net/route").unwrap_or_default());
        for subnet in subnets::candidates(&routes, host::rng()) {
            let config = IpamConfig { subnet: Some(subnet.to_string()), ..Default::default() };
            let request = NetworkCreateRequest {
                name: name.to_owned(),
                labels: Some(labels.clone().into_iter().collect()),
                options: option.map(|(key, value)| [(key.to_owned(), value.to_owned())].into()),
                ipam: Some(Ipam { config: Some(vec![config]), ..Default::default() }),
                ..Default::default()
            };
            match self.api.create_network(request).await.map_err(Failure::from) {
                Err(failure) if is_taken(&failure) => {}
                result => return result.map(drop),
            }
        }
        Err(Failure::other(format!("no subnet is free in {}", subnets::ranges())).with_hint(
            "remove unused networks (`docker network ls`), or narrow this machine's routes \
             (often a VPN's) that cover these ranges",
        ))
    }

    /// Before API 1.44, a container is created on one network only.
    pub(crate) async fn connect_extra_networks(&self, spec: &ContainerSpec) -> Result<()> {
        for ExtraNetwork { name, aliases } in &spec.extra_networks {
            let aliases = Some(aliases.clone());
            let request = NetworkConnectRequest {
                container: spec.name.clone(),
                endpoint_config: Some(EndpointSettings { aliases, ..Default::default() }),
            };
            self.api.connect_network(name, request).await?;
        }
        Ok(())
    }

    /// Fails if a container whose network is to be disabled has an open one, as another library's has.
    pub(crate) async fn ensure_closed(&self, spec: &ContainerSpec) -> Result<()> {
        if spec.network_disabled {
            let config = self.transport.container(&spec.name).await?.host_config;
            if config.network_mode != closed_network(&spec.name) {
                return Err(Failure::other("its network is not disabled"));
            }
        }
        Ok(())
    }

    /// This machine's address on a network, or on the default bridge.
    pub(crate) async fn gateway(&self, network: Option<&str>) -> Result<Option<Ipv4Addr>> {
        let network = self.transport.network(network.unwrap_or("bridge")).await?;
        Ok(network.ipam.config.into_iter().find_map(|addresses| {
            if !addresses.gateway.is_empty() {
                return addresses.gateway.parse().ok();
            }
            let base: Ipv4Addr = addresses.subnet.split_once('/')?.0.parse().ok()?;
            Some(Ipv4Addr::from_bits(base.to_bits() + 1))
        }))
    }
}

fn is_taken(failure: &Failure) -> bool {
    ["overlap", "already used"].iter().any(|signature| failure.message.contains(signature))
}
