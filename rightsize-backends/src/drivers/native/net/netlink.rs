//! The handful of `rtnetlink(7)` requests that wiring a container takes.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use libc::{IFLA_ADDRESS, IFLA_IFNAME, IFLA_INFO_DATA, IFLA_INFO_KIND, IFLA_LINKINFO};
use rustix::net::{
    AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType, netdevice, recv, send,
    socket_with,
};

use crate::host::netlink::{self, ACKNOWLEDGE, HEADER, attribute, message, text};

const VETH_INFO_PEER: u16 = 1;
const CREATE: u16 = netlink::CREATE | libc::NLM_F_EXCL as u16;

/// It stays with the namespace that it was made in.
pub(super) fn socket(protocol: Option<Protocol>) -> io::Result<OwnedFd> {
    Ok(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?)
}

pub(super) fn request(socket: &OwnedFd, kind: u16, flags: u16, body: &[u8]) -> io::Result<()> {
    Ok(send(socket, &message(kind, flags, body), SendFlags::empty()).map(drop)?)
}

/// Sends messages of which one asks to be acknowledged, and gives the first error.
pub(super) fn transact(socket: &OwnedFd, messages: &[u8]) -> io::Result<()> {
    send(socket, messages, SendFlags::empty())?;
    // The acknowledgement starts with a negated error number. The rest is cut off.
    let mut reply = [0; HEADER + 4];
    recv(socket, &mut reply, RecvFlags::empty())?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

/// The far end of a new veth pair.
pub(super) struct Peer<'a> {
    pub(super) name: &'a str,
    /// Decides its MAC address, so that neighbours' caches stay right when an address is reused.
    pub(super) address: Ipv4Addr,
    pub(super) namespace: BorrowedFd<'a>,
}

pub(super) struct Netlink(OwnedFd);

impl Netlink {
    pub(super) fn open() -> io::Result<Self> {
        socket(None).map(Self)
    }

    pub(super) fn index(&self, name: &str) -> io::Result<u32> {
        Ok(netdevice::name_to_index(&self.0, name)?)
    }

    pub(super) fn add_bridge(&self, name: &str) -> io::Result<u32> {
        let kind = attribute(IFLA_LINKINFO, &text(IFLA_INFO_KIND, "bridge"));
        self.change(libc::RTM_NEWLINK, CREATE, &[link(0, true), text(IFLA_IFNAME, name), kind])?;
        self.index(name)
    }

    /// Adds a pair whose near end is up and has `index`. Unless the two ends' indexes differ, the
    /// kernel may take a second to notice their carrier.
    pub(super) fn add_veth(
        &self,
        index: u32,
        bridge: Option<u32>,
        peer: Peer<'_>,
    ) -> io::Result<()> {
        let peer = [
            link(0, false),
            text(IFLA_IFNAME, peer.name),
            attribute(IFLA_ADDRESS, &[&[0x02, 0x52][..], &peer.address.octets()].concat()),
            attribute(libc::IFLA_NET_NS_FD, &peer.namespace.as_raw_fd().to_ne_bytes()),
        ];
        let data = attribute(IFLA_INFO_DATA, &attribute(VETH_INFO_PEER, &peer.concat()));
        let parts = [
            link(index, true),
            attribute(IFLA_LINKINFO, &[text(IFLA_INFO_KIND, "veth"), data].concat()),
            bridge.map_or(Vec::new(), |index| attribute(libc::IFLA_MASTER, &index.to_ne_bytes())),
        ];
        self.change(libc::RTM_NEWLINK, CREATE, &parts)
    }

    pub(super) fn set_up(&self, index: u32, up: bool) -> io::Result<()> {
        self.change(libc::RTM_NEWLINK, 0, &[link(index, up)])
    }

    /// Gives an interface its address, and brings it up.
    pub(super) fn configure(&self, index: u32, address: Ipv4Addr, prefix: u8) -> io::Result<()> {
        let header = [[libc::AF_INET as u8, prefix, 0, 0], index.to_ne_bytes()].concat();
        let local = attribute(libc::IFA_LOCAL, &address.octets());
        self.change(libc::RTM_NEWADDR, CREATE, &[header, local])?;
        self.set_up(index, true)
    }

    /// Brings an interface up and routes everything unknown to it. The lowest metric wins.
    pub(super) fn add_default_route(&self, index: u32, metric: u32) -> io::Result<()> {
        let mut header = vec![libc::AF_INET as u8, 0, 0, 0, libc::RT_TABLE_MAIN, libc::RTPROT_BOOT];
        header.extend([libc::RT_SCOPE_LINK, libc::RTN_UNICAST, 0, 0, 0, 0]);
        let device = attribute(libc::RTA_OIF, &index.to_ne_bytes());
        let metric = attribute(libc::RTA_PRIORITY, &metric.to_ne_bytes());
        self.set_up(index, true)?;
        self.change(libc::RTM_NEWROUTE, CREATE, &[header, device, metric])
    }

    fn change(&self, kind: u16, flags: u16, parts: &[Vec<u8>]) -> io::Result<()> {
        transact(&self.0, &message(kind, flags | ACKNOWLEDGE, &parts.concat()))
    }
}

/// An `ifinfomsg`.
fn link(index: u32, up: bool) -> Vec<u8> {
    let flag = libc::IFF_UP as u32;
    [0, index, if up { flag } else { 0 }, flag].map(u32::to_ne_bytes).concat()
}
