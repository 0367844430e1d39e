//! A network's `ipam`, and its members' `ipv4_address`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use super::Backend;
use super::keys::{allow_only, allow_only_driver, refusal, require};
use crate::compose::reader::Node;
use crate::{Result, Subnet};

/// The subnet that the file chooses for a network, if any.
pub(super) fn subnet(network: &Node, backend: Backend) -> Result<Option<Subnet>> {
    let Some(ipam) = network.get("ipam") else { return Ok(None) };
    allow_only(ipam, "config driver")?;
    allow_only_driver(ipam, "default")?;
    let range = match ipam.items_of("config") {
        [] => return Ok(None),
        [only] => only,
        [_, second, ..] => {
            return Err(refusal(
                second,
                "is supported only with one subnet",
                "keep the one of IPv4",
            ));
        }
    };
    require(backend.1.fixed_addresses, range, backend)?;
    allow_only(range, "gateway ip_range subnet")?;
    let subnet = parse_subnet(range.get("subnet").unwrap_or(range))?;
    match range.get("gateway") {
        Some(gateway) if gateway.text() != Some(&subnet.gateway().to_string()) => Err(refusal(
            gateway,
            "is supported only as the subnet's first address, such as `172.28.0.1`",
            "do without it",
        )),
        _ => Ok(Some(subnet)),
    }
}

/// Every member gets an address here, so that none can take another's before that has started.
/// `members` are the services, each with its entry for this network.
pub(super) fn assign<'a>(
    network: &Node,
    subnet: Option<Subnet>,
    members: &[(&'a str, &Node)],
) -> Result<BTreeMap<&'a str, Ipv4Addr>> {
    let (mut addresses, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for (service, fixed) in members.iter().filter_map(|(service, place)| {
        Some((*service, place.get("ipv4_address").filter(|it| !it.is_blank())?))
    }) {
        let is_possible =
            |address: &Ipv4Addr| subnet.is_some_and(|subnet| subnet.members().contains(address));
        let address =
            fixed.text().and_then(|it| it.parse().ok()).filter(is_possible).ok_or_else(|| {
                fixed.error(
                    "is not an address that a member of its network can have",
                    "give the network a `subnet` in `ipam.config` that has it",
                )
            })?;
        if !taken.insert(address) {
            return Err(fixed.error("is another service's too", "give each its own"));
        }
        addresses.insert(service, address);
    }
    let Some(subnet) = subnet else { return Ok(addresses) };
    let range = network.items_of("ipam.config").first().and_then(|it| it.get("ip_range"));
    let range = range.map(parse_subnet).transpose()?.unwrap_or(subnet);
    let (first, last) = (range.nth(0).max(*subnet.members().start()), *subnet.members().end());
    let mut free = (first..=last)
        .take_while(|it| range.overlaps(Subnet::new(*it, 32)))
        .filter(|it| !taken.contains(it));
    for (service, place) in members {
        if !addresses.contains_key(service) {
            addresses.insert(
                service,
                free.next().ok_or_else(|| {
                    place.error("has no address left", "widen the network's subnet")
                })?,
            );
        }
    }
    Ok(addresses)
}

fn parse_subnet(node: &Node) -> Result<Subnet> {
    node.text()
        .and_then(Subnet::parse)
        .ok_or_else(|| node.error("must be a subnet of IPv4", "give one such as `172.28.0.0/16`"))
}
