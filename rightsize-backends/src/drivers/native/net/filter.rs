//! A member's part in a [partition](crate::host::partition).

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;

use rustix::net::netlink::NETFILTER;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::netlink;
use crate::Subnet;
use crate::drivers::native::sys::on_own_thread;
use crate::host::partition;

pub(super) struct Filter {
    namespace: File,
    /// `None` while it lets all pass.
    peers: Option<BTreeSet<Ipv4Addr>>,
}

impl Filter {
    pub(super) fn of(namespace: File) -> Self {
        Self { namespace, peers: None }
    }

    pub(super) fn set(
        &mut self,
        subnet: Subnet,
        peers: Option<BTreeSet<Ipv4Addr>>,
    ) -> io::Result<()> {
        if peers != self.peers {
            let send = || {
                move_into_link_name_space(
                    self.namespace.as_fd(),
                    Some(LinkNameSpaceType::Network),
                )?;
                let batch = partition::filter(subnet, peers.as_ref());
                netlink::transact(&netlink::socket(Some(NETFILTER))?, &batch)
            };
            on_own_thread(send)?;
            self.peers = peers;
        }
        Ok(())
    }
}
