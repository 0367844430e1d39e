//! The ports that a service publishes.

use std::collections::BTreeMap;

use super::Backend;
use super::keys::{refusal, require};
use crate::compose::reader::Node;
use crate::{ContainerBuilder, Result};

const LOOPBACK: [&str; 3] = ["localhost:", "127.0.0.1:", "[::1]:"];

pub(super) fn apply(
    mut builder: ContainerBuilder,
    service: &Node,
    keeps_host_ports: bool,
    backend: Backend,
) -> Result<ContainerBuilder> {
    let mut kept = BTreeMap::new();
    for port in service.items_of("ports") {
        let (protocol, target) = (port.text_of("protocol").unwrap_or("tcp"), target(port));
        let host_port = published(port).filter(|_| keeps_host_ports);
        if host_port.is_some() && *kept.entry((protocol, target)).or_insert(host_port) != host_port
        {
            return Err(refusal(
                port,
                &format!("publishes port {target} on two host ports"),
                "keep one of them",
            ));
        }
        require(protocol != "udp" || backend.1.udp, port, backend)?;
        builder = match (protocol, host_port) {
            ("tcp", None) => builder.with_exposed_port(target),
            ("tcp", Some(host_port)) => builder.with_fixed_port(host_port, target),
            ("udp", None) => builder.with_exposed_udp_port(target),
            ("udp", Some(host_port)) => builder.with_fixed_udp_port(host_port, target),
            _ => {
                return Err(refusal(
                    port,
                    "is supported only for `tcp` and `udp`",
                    "do without it",
                ));
            }
        };
    }
    Ok(builder)
}

/// A server that gives clients its address on this machine, as Kafka does, would send them to the wrong port.
/// `builder` has the user's `changes`, and what those set is the user's word that it is right.
pub(super) fn check_not_advertised(
    builder: &ContainerBuilder,
    changes: &ContainerBuilder,
    service: &Node,
) -> Result<()> {
    let variables =
        service.entries_of("environment").filter(|(name, _)| changes.env(name).is_none());
    let variables = variables.filter_map(|(name, node)| Some((node, builder.env(name)?)));
    let commands = [
        ("command", builder.command(), changes.command()),
        ("entrypoint", builder.entrypoint(), changes.entrypoint()),
    ];
    let words = commands
        .into_iter()
        .filter(|(.., changed)| changed.is_none())
        .filter_map(|(key, words, _)| service.get(key).zip(words));
    let words = words.flat_map(|(node, words)| words.iter().map(move |word| (node, &**word)));
    let own: Vec<_> = service.items_of("ports").iter().filter_map(published).collect();
    match variables.chain(words).find(|(_, text)| loopback_ports(text).iter().any(|port| own.contains(port))) {
        None => Ok(()),
        Some((node, _)) => Err(node.error(
            "names the service's own published port on `localhost`, but a stack gets other host ports",
            "call `keep_host_ports`, or set it yourself in `with_service`: as it is if only the service uses it, and \
             else with `without_env` and `with_mapped_ports`",
        )),
    }
}

fn loopback_ports(text: &str) -> Vec<u16> {
    let text = text.to_lowercase();
    let rests = LOOPBACK.iter().flat_map(|host| text.split(host).skip(1));
    rests
        .filter_map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok())
        .collect()
}

pub(super) fn target(port: &Node) -> u16 {
    port.get("target").and_then(Node::integer).unwrap_or_default() as u16
}

/// The first of a range. `None` stands for any.
fn published(port: &Node) -> Option<u16> {
    port.text_of("published")?.split('-').next()?.parse().ok().filter(|port| *port != 0)
}
