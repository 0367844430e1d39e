//! A network is a headless Service. Its members' names are that Service's hosts in the cluster's
//! DNS, and the [gate](crate::drivers::kubernetes::pod::gate) makes its domain the first that a
//! member searches.

use serde::de::IgnoredAny;
use serde_json::json;

use crate::drivers::kubernetes::Kubernetes;
use crate::drivers::kubernetes::cluster::api::Kind;
use crate::drivers::kubernetes::cluster::lease::Lease;
use crate::drivers::kubernetes::cluster::settings::is_dns_label;
use crate::{ContainerSpec, Failure, FailureKind, Labels, Result};

impl Kubernetes {
    pub(crate) async fn ensure_network(&self, name: &str, labels: &Labels) -> Result<()> {
        let lease = match self.leases.take(name, labels).await {
            Err(failure) if failure.kind == FailureKind::AlreadyExists => {
                self.leases.join(name).await
            }
            taken => taken,
        };
        let service = json!({ "metadata": lease?.owned(name), "spec": { "clusterIP": "None" } });
        match self.api.create::<IgnoredAny>(Kind::Service, service).await {
            Err(failure) if failure.kind != FailureKind::AlreadyExists => Err(failure),
            _ => Ok(()),
        }
    }

    pub(crate) async fn delete_network(&self, name: &str) -> Result<bool> {
        self.api.delete(Kind::Service, name).await?;
        self.leases.end(name).await
    }

    /// Makes a member's names lead to its address, on each of its networks.
    pub(crate) async fn announce(
        &self,
        spec: &ContainerSpec,
        lease: &Lease,
        address: &str,
    ) -> Result<()> {
        for (index, (network, aliases)) in spec.networks().enumerate() {
            let endpoints = names(spec, aliases)
                .map(|name| json!({ "hostname": name, "addresses": [address] }));
            let mut slice = json!({
                "metadata": lease.owned(&slice_name(&spec.name, index)),
                "addressType": if address.contains(':') { "IPv6" } else { "IPv4" },
                "endpoints": endpoints.collect::<Vec<_>>(),
            });
            slice["metadata"]["labels"]["kubernetes.io/service-name"] = json!(network);
            self.api.create::<IgnoredAny>(Kind::EndpointSlice, slice).await?;
        }
        Ok(())
    }

    /// Takes a container's names off all its networks.
    pub(crate) async fn withdraw_names(&self, container: &str) -> Result<()> {
        let mut index = 0;
        while self.api.delete(Kind::EndpointSlice, &slice_name(container, index)).await? {
            index += 1;
        }
        Ok(())
    }
}

fn slice_name(container: &str, index: usize) -> String {
    if index == 0 { container.to_owned() } else { format!("{container}-net-{index}") }
}

pub(crate) fn names<'a>(
    spec: &'a ContainerSpec,
    aliases: &'a [String],
) -> impl Iterator<Item = String> {
    aliases.iter().chain([&spec.name]).map(|name| name.to_lowercase())
}

pub(crate) fn check_aliases(spec: &ContainerSpec) -> Result<()> {
    let mut aliases = spec.networks().flat_map(|(_, aliases)| aliases);
    match aliases.find(|alias| !is_dns_label(&alias.to_lowercase())) {
        None => Ok(()),
        Some(alias) => Err(Failure::unsupported(format!("the alias `{alias}`"))
            .with_hint("a cluster's DNS takes letters and digits, with `-` between them")),
    }
}
