//! A partition, as a packet filter in the network namespace of each member.
//!
//! A member drops what arrives from its network, unless that comes from its own side. Nothing is
//! dropped on its way out, which a sender of datagrams would be told of. ARP still passes, so a
//! connection times out and never finds its peer unreachable.

mod nftables;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::Ipv4Addr;

use self::nftables::{Comparison, Table, Verdict};
use crate::{Failure, Partition, Subnet};

/// The addresses from which `member` takes packets. `None` if the network is whole.
pub(crate) fn peers_of<'a>(
    member: &str,
    partition: &Partition,
    members: impl IntoIterator<Item = (&'a str, Ipv4Addr)>,
) -> Option<BTreeSet<Ipv4Addr>> {
    let peers = members.into_iter().filter(|(other, _)| partition.connects(member, other));
    (!partition.is_whole()).then(|| peers.map(|(_, address)| address).collect())
}

/// What to send to a member's `NETLINK_NETFILTER` socket, to replace its filter for this network at
/// one stroke. The first answer tells how it went.
pub(crate) fn filter(subnet: Subnet, peers: Option<&BTreeSet<Ipv4Addr>>) -> Vec<u8> {
    let mut table = Table::replacing(format!("rightsize-{subnet}"));
    if let Some(peers) = peers {
        table.filter_arrivals();
        for &peer in peers {
            table.add_rule(&[(Comparison::Equal, peer)], Verdict::Accept);
        }
        // This leaves the gateway out, through which the test's own connections come.
        let (first, last) = subnet.members().into_inner();
        table.add_rule(&[(Comparison::AtLeast, first), (Comparison::AtMost, last)], Verdict::Drop);
    }
    table.into_batch()
}

pub(crate) fn cannot_filter(member: &str, error: impl Display) -> Failure {
    Failure::other(format!("cannot filter the packets of `{member}`: {error}"))
        .with_hint("check that the kernel has nftables: `sudo modprobe nf_tables`")
}
