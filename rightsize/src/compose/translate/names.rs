//! The networks of a stack, and the names that its services have.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use super::keys::{allow_only, allow_only_driver, refusal, require};
use super::workload::pairs;
use super::{Backend, addresses};
use crate::compose::reader::{Node, Project};
use crate::{ContainerBuilder, Network, Result, Subnet};

const DEFAULT: &str = "default";

pub(super) struct Names<'a> {
    networks: BTreeMap<&'a str, Segment<'a>>,
}

#[derive(Default)]
struct Segment<'a> {
    network: Network,
    subnet: Option<Subnet>,
    /// Each alias in lowercase, with the service that has it.
    holders: BTreeMap<String, &'a str>,
    /// The same, by service.
    aliases: BTreeMap<&'a str, Vec<String>>,
    /// By service, on a network whose subnet the file chooses.
    addresses: BTreeMap<&'a str, Ipv4Addr>,
}

impl<'a> Names<'a> {
    pub(super) fn of(
        project: &Project,
        services: &[(&'a str, &'a Node)],
        backend: Backend,
    ) -> Result<Self> {
        let mut members: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for &(name, service) in services {
            for (network, place) in service.entries_of("networks") {
                allow_only(place, "aliases gw_priority ipv4_address priority")?;
                members.entry(network).or_default().push((name, place));
            }
        }
        let mut names = Self { networks: BTreeMap::from([(DEFAULT, Segment::default())]) };
        for (network, members) in members {
            let declared = project.get("networks", network).expect("the reader has seen to that");
            names.networks.insert(network, Segment::of(declared, &members, backend)?);
        }
        for &(name, service) in services {
            for (network, place) in service.entries_of("networks") {
                let segment = names.networks.entry(network).or_default();
                segment.claim(name, name, service)?;
                for alias in place.items_of("aliases").iter().chain(service.get("container_name")) {
                    segment.claim(alias.text().unwrap_or_default(), name, alias)?;
                }
            }
        }
        for &(name, service) in services {
            names.add_links(project, service)?;
            // Services may well have the same host name, which then leads to the first.
            for (network, _) in service.entries_of("networks") {
                let segment = names.networks.entry(network).or_default();
                segment.give_if_free(service.text_of("hostname").unwrap_or_default(), name);
            }
        }
        Ok(names)
    }

    /// A link `db:database` gives `db` that alias on the networks that both services are on.
    fn add_links(&mut self, project: &Project, service: &'a Node) -> Result<()> {
        for link in service.items_of("links") {
            let Some((other, alias)) = link.text().and_then(|it| it.split_once(':')) else {
                continue;
            };
            let has_other = |network: &str| {
                project
                    .get("services", other)
                    .and_then(|it| it.get("networks")?.get(network))
                    .is_some()
            };
            for (network, _) in
                service.entries_of("networks").filter(|(network, _)| has_other(network))
            {
                self.networks.entry(network).or_default().claim(alias, other, link)?;
            }
        }
        Ok(())
    }

    pub(super) fn apply(
        &self,
        mut builder: ContainerBuilder,
        name: &str,
        service: &Node,
        backend: Backend,
    ) -> Result<ContainerBuilder> {
        let (_, can) = backend;
        for (index, (network, place)) in service.entries_of("networks").enumerate() {
            require(index == 0 || can.extra_networks, place, backend)?;
            let Segment { network, aliases, addresses, .. } = &self.networks[network];
            builder = builder.with_extra_network(network, &aliases[name]);
            if let Some(&address) = addresses.get(name) {
                builder = builder.with_fixed_address(network, address);
            }
        }
        if can.host_names {
            builder = service
                .text_of("hostname")
                .into_iter()
                .fold(builder, ContainerBuilder::with_hostname);
        }
        // Only an engine could show them to anyone.
        if can.engine_options {
            builder = pairs(service, "labels")
                .fold(builder, |it, (key, value)| it.with_label(key, value));
        }
        builder = extra_hosts(builder, service, backend)?;
        match service.get("network_mode").map(|mode| (mode, mode.text().unwrap_or_default())) {
            None | Some((_, "" | "bridge")) => Ok(builder),
            Some((mode, "none")) => require(can.network_disabled, mode, backend)
                .map(|()| builder.with_network_disabled()),
            Some((mode, _)) => Err(refusal(
                mode,
                "is supported only as `none` or `bridge`",
                "publish its ports, and reach other services by name",
            )),
        }
    }

    /// Those whose subnets the file chooses, in an order that every stack has.
    pub(super) fn in_subnets(&self) -> Vec<Network> {
        let chosen =
            self.networks.values().filter_map(|it| Some((it.subnet?.nth(0), it.network.clone())));
        chosen.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// The default one is first.
    pub(super) fn into_networks(mut self) -> Vec<Network> {
        let default = self.networks.remove(DEFAULT);
        default
            .into_iter()
            .chain(self.networks.into_values())
            .map(|segment| segment.network)
            .collect()
    }
}

impl<'a> Segment<'a> {
    fn of(declared: &Node, members: &[(&'a str, &Node)], backend: Backend) -> Result<Self> {
        allow_only(declared, "attachable driver enable_ipv4 ipam labels name")?;
        allow_only_driver(declared, "bridge")?;
        if let Some(ipv4) = declared.get("enable_ipv4").filter(|it| it.is_blank()) {
            return Err(refusal(ipv4, "is supported only as `true`", "do without it"));
        }
        let subnet = addresses::subnet(declared, backend)?;
        Ok(Self {
            network: subnet.map(Network::in_subnet).unwrap_or_default(),
            subnet,
            addresses: addresses::assign(declared, subnet, members)?,
            ..Self::default()
        })
    }

    fn claim(&mut self, alias: &str, service: &'a str, mention: &Node) -> Result<()> {
        match self.give_if_free(alias, service) {
            holder if holder == service => Ok(()),
            holder => Err(refusal(
                mention,
                &format!("gives a name that the service `{holder}` has too"),
                "give each its own",
            )),
        }
    }

    /// Gives the service that has the alias afterwards.
    fn give_if_free(&mut self, alias: &str, service: &'a str) -> &'a str {
        if alias.is_empty() {
            return service;
        }
        self.holders.entry(alias.to_lowercase()).or_insert_with(|| {
            self.aliases.entry(service).or_default().push(alias.to_owned());
            service
        })
    }
}

fn extra_hosts(
    mut builder: ContainerBuilder,
    service: &Node,
    backend: Backend,
) -> Result<ContainerBuilder> {
    let mut seen = BTreeSet::new();
    for entry in service.items_of("extra_hosts") {
        let (name, address) = entry.text().and_then(|it| it.split_once('=')).unwrap_or_default();
        if !seen.insert(name) {
            return Err(refusal(
                entry,
                "is supported only with one address for each host",
                "keep one of them",
            ));
        }
        builder = if address == "host-gateway" {
            require(backend.1.engine_options, entry, backend)?;
            builder.with_host_gateway(name)
        } else {
            let invalid = |_| {
                entry.error(
                    "has an address that is not valid",
                    "give an IP address, or `host-gateway`",
                )
            };
            let address: IpAddr = address.parse().map_err(invalid)?;
            require(backend.1.host_names, entry, backend)?;
            builder.with_hosts_entry(name, address)
        };
    }
    Ok(builder)
}
