use std::fs;
use std::net::Ipv4Addr;
use std::time::Duration;

use bollard::models::{
    EndpointIpamConfig, EndpointSettings, Ipam, IpamConfig, NetworkConnectRequest,
    NetworkCreateRequest,
};

use super::subnets;
use crate::drivers::docker::Docker;
use crate::drivers::docker::engine::descriptions::{Addresses, Network};
use crate::drivers::docker::errors::found;
use crate::{ContainerSpec, ExtraNetwork, Failure, FailureKind, Labels, Result, Subnet, host};

/// A network that is being created or removed has its subnet, yet is not listed.
const UNEXPLAINED_ATTEMPTS: u32 = 50;
const UNEXPLAINED_PAUSE: Duration = Duration::from_millis(200);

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

/// The container's place on one of its networks.
pub(crate) fn endpoint(
    spec: &ContainerSpec,
    network: &str,
    aliases: &[String],
) -> EndpointSettings {
    let fixed = |address: &Ipv4Addr| EndpointIpamConfig {
        ipv4_address: Some(address.to_string()),
        ..Default::default()
    };
    let ipam_config = spec.addresses.get(network).map(fixed);
    EndpointSettings { aliases: Some(aliases.to_vec()), ipam_config, ..Default::default() }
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
        let routes = subnets::routes(&fs::read_to_string("/proc/net/route").unwrap_or_default());
        for subnet in subnets::candidates(&routes, host::rng()) {
            match self.create_bridge(subnet, name, labels, egress).await {
                Err(failure) if is_taken(&failure) => {}
                result => return result,
            }
        }
        Err(Failure::other(format!("no subnet is free in {}", subnets::ranges())).with_hint(
            "remove unused networks (`docker network ls`), or narrow this machine's routes \
             (often a VPN's) that cover these ranges",
        ))
    }

    /// An engine has each subnet only once.
    pub(crate) async fn ensure_network_in(
        &self,
        subnet: Subnet,
        name: &str,
        labels: &Labels,
    ) -> Result<()> {
        if found(self.transport.network(name).await)?.is_some() {
            return Ok(());
        }
        let mut attempts = 0;
        let holder = loop {
            attempts += 1;
            match self.create_bridge(subnet, name, labels, Egress::Open).await {
                Err(failure) if is_taken(&failure) => match self.holder_of(subnet).await? {
                    Some(holder) => break holder,
                    None if attempts == UNEXPLAINED_ATTEMPTS => return Err(failure),
                    None => {}
                },
                result => return result,
            }
            tokio::time::sleep(UNEXPLAINED_PAUSE).await;
        };
        let kind =
            if holder.starts_with("rz-") { FailureKind::Transient } else { FailureKind::Other };
        Err(Failure::new(kind, format!("the network `{holder}` has addresses of {subnet}"))
            .with_hint("end what uses that network, or use `RIGHTSIZE_BACKEND=native`, whose networks never meet"))
    }

    /// The name of a network that overlaps it.
    async fn holder_of(&self, subnet: Subnet) -> Result<Option<String>> {
        let networks: Vec<Network> = self.transport.read("/networks").await?;
        let overlaps =
            |it: &Addresses| Subnet::parse(&it.subnet).is_some_and(|it| it.overlaps(subnet));
        Ok(networks.into_iter().find(|it| it.ipam.config.iter().any(overlaps)).map(|it| it.name))
    }

    async fn create_bridge(
        &self,
        subnet: Subnet,
        name: &str,
        labels: &Labels,
        egress: Egress,
    ) -> Result<()> {
        let option = match egress {
            Egress::Closed => Some(("com.docker.network.bridge.enable_ip_masquerade", "false")),
            // Podman routes between its networks unless it is told not to.
            Egress::Open => self.is_podman.then_some(("isolate", "true")),
        };
        let config = IpamConfig { subnet: Some(subnet.to_string()), ..Default::default() };
        let request = NetworkCreateRequest {
            name: name.to_owned(),
            labels: Some(labels.clone().into_iter().collect()),
            options: option.map(|(key, value)| [(key.to_owned(), value.to_owned())].into()),
            ipam: Some(Ipam { config: Some(vec![config]), ..Default::default() }),
            // An engine may have it on by default, and it would get past a partition.
            enable_ipv6: Some(false),
            ..Default::default()
        };
        Ok(self.api.create_network(request).await.map(drop)?)
    }

    /// Before API 1.44, a container is created on one network only.
    pub(crate) async fn connect_extra_networks(&self, spec: &ContainerSpec) -> Result<()> {
        for ExtraNetwork { name, aliases } in &spec.extra_networks {
            let request = NetworkConnectRequest {
                container: spec.name.clone(),
                endpoint_config: Some(endpoint(spec, name, aliases)),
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
            Subnet::parse(&addresses.subnet).map(Subnet::gateway)
        }))
    }
}

fn is_taken(failure: &Failure) -> bool {
    ["overlap", "already used"].iter().any(|signature| failure.message.contains(signature))
}
