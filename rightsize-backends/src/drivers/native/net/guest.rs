//! The network of one run of a container.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::AsFd;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::netlink::{Netlink, Peer};
use super::outbound::Outbound;
use super::relay::{self, Route};
use super::resolver::Resolver;
use super::switch::Address;
use super::worker::Worker;
use super::{DeadEnd, Listeners, enter_new_namespace, subnets, switch, tune};
use crate::drivers::native::context::Context;
use crate::drivers::native::obstacles::Obstacles;
use crate::drivers::native::supervisor::Plan;
use crate::drivers::native::sys::on_own_thread;
use crate::drivers::native::wire::Call;
use crate::{Failure, FailureKind, Port, Protocol, Result};

const LOOPBACK: u32 = 1;
/// Well clear of the indexes that the kernel hands out.
const FAR_END: u32 = 1000;
pub(super) const HOST_ADDRESS: Ipv4Addr = Ipv4Addr::new(169, 254, 213, 1);
const GUEST_ADDRESS_TO_HOST: Ipv4Addr = Ipv4Addr::new(169, 254, 213, 2);

/// Dropping it frees the published ports and leaves the networks.
pub(crate) struct GuestNetwork {
    /// One for each interface. Published ports and outgoing connections use the first.
    pub(crate) addresses: Vec<Ipv4Addr>,
    _workers: Vec<Worker>,
    _memberships: Vec<Call>,
}

/// What is made inside the new namespace, to be used from outside it.
struct Inside {
    namespace: File,
    addresses: Vec<Ipv4Addr>,
    memberships: Vec<Call>,
    resolver: Resolver,
    outbound: Option<Outbound>,
    host_access: Vec<Route>,
}

impl GuestNetwork {
    /// Builds the network, and moves the calling thread into it.
    ///
    /// A thread without privileges cannot return to the machine's namespace, so those that make
    /// connections there are started first.
    pub(crate) fn enter(
        plan: &Plan,
        previous: &[Ipv4Addr],
        obstacles: &Obstacles,
    ) -> Result<(Self, Option<Listeners>, Option<DeadEnd>)> {
        let inside = on_own_thread(|| build(plan, previous))?;
        let published = plan.spec.ports.iter().map(|port| publish(port, inside.addresses[0]));
        let published = published.collect::<Result<Vec<_>>>()?;

        let no_way_out = plan.machine.pasta.as_ref().err().filter(|_| !plan.spec.network_disabled);
        let mut workers = vec![inside.resolver.spawn(no_way_out.cloned(), obstacles.clone())?];
        workers.extend(inside.outbound.map(|it| it.spawn(obstacles.clone())).transpose()?);
        workers.extend(relay::spawn(inside.host_access)?);
        move_into_link_name_space(inside.namespace.as_fd(), Some(LinkNameSpaceType::Network))
            .cannot("enter the container's network")?;
        workers.extend(relay::spawn(published)?);
        let network = Self {
            addresses: inside.addresses,
            _workers: workers,
            _memberships: inside.memberships,
        };
        let dead_end = no_way_out.and_then(|reason| DeadEnd::watch(reason, obstacles).ok());
        Ok((network, Listeners::open().ok(), dead_end))
    }
}

fn publish(port: &Port, guest: Ipv4Addr) -> Result<Route> {
    let from = SocketAddrV4::new(Ipv4Addr::LOCALHOST, port.host);
    Route::open(port.protocol, from, SocketAddrV4::new(guest, port.guest)).map_err(|error| {
        let is_taken = error.kind() == io::ErrorKind::AddrInUse;
        let kind = if is_taken { FailureKind::PortInUse } else { FailureKind::Other };
        Failure::new(kind, format!("cannot listen on {from}: {error}"))
    })
}

fn build(plan: &Plan, previous: &[Ipv4Addr]) -> Result<Inside> {
    let spec = &plan.spec;
    let namespace = enter_new_namespace().cannot("make a network namespace")?;
    tune("ipv4/ip_unprivileged_port_start", "0");
    tune("ipv4/ping_group_range", "0 0");
    let netlink = Netlink::open()?;
    let (mut addresses, mut memberships) = (Vec::new(), Vec::new());
    for (index, (network, (name, aliases))) in plan.networks.iter().zip(spec.networks()).enumerate()
    {
        let seat = switch::Seat {
            interface: interface(index),
            names: [&spec.name].into_iter().chain(aliases).cloned().collect(),
            fixed: spec.addresses.get(name).copied(),
            previous: previous.get(index).copied(),
        };
        let (address, membership) = switch::join(network, &namespace, seat)?;
        addresses.push(address);
        memberships.push(membership);
    }
    // Servers trust the loopback, so even a container that is alone needs another address.
    if addresses.is_empty() {
        let address = Address { own: subnets::FIRST.nth(2), subnet: subnets::FIRST };
        let peer = Peer { name: &interface(0), address: address.own, namespace: namespace.as_fd() };
        netlink.add_veth(FAR_END, None, peer).cannot("add an interface").map_err(|failure| {
            failure.with_hint("load the kernel's module with `sudo modprobe veth`")
        })?;
        addresses.push(address);
    }
    let configure = |(index, &Address { own, subnet })| {
        netlink.configure(netlink.index(&interface(index))?, own, subnet.prefix())
    };
    netlink
        .set_up(LOOPBACK, true)
        .and_then(|()| addresses.iter().enumerate().try_for_each(configure))
        .cannot("configure the container's interfaces")?;

    let pasta = plan.machine.pasta.as_ref().ok().filter(|_| !spec.network_disabled);
    let outbound =
        pasta.map(|pasta| Outbound::prepare(pasta, &namespace, addresses[0])).transpose();
    let outbound = outbound.cannot("prepare for outgoing connections")?;
    let resolver = Resolver::open(plan.networks.clone(), outbound.is_some());
    let resolver = resolver.cannot("start the container's resolver")?;
    let host_access = open_host_access(&spec.host_access, &netlink, &namespace)
        .cannot("open access to the host")?;
    let addresses = addresses.iter().map(|address| address.own).collect();
    Ok(Inside { namespace, addresses, memberships, resolver, outbound, host_access })
}

fn interface(index: usize) -> String {
    format!("eth{index}")
}

/// Listens in a namespace next door, so that the guest can still bind the same ports itself. The
/// calling thread ends up there.
fn open_host_access(ports: &[u16], guest: &Netlink, namespace: &File) -> io::Result<Vec<Route>> {
    if ports.is_empty() {
        return Ok(Vec::new());
    }
    enter_new_namespace()?;
    let next_door = Netlink::open()?;
    let peer = Peer { name: "host0", address: GUEST_ADDRESS_TO_HOST, namespace: namespace.as_fd() };
    next_door.add_veth(2 * FAR_END, None, peer)?;
    next_door.configure(2 * FAR_END, HOST_ADDRESS, 30)?;
    guest.configure(guest.index("host0")?, GUEST_ADDRESS_TO_HOST, 30)?;
    let route = |&port| {
        let [from, to] = [HOST_ADDRESS, Ipv4Addr::LOCALHOST].map(|ip| SocketAddrV4::new(ip, port));
        Route::open(Protocol::Tcp, from, to).map(Route::passing_resets)
    };
    ports.iter().collect::<std::collections::BTreeSet<_>>().into_iter().map(route).collect()
}
