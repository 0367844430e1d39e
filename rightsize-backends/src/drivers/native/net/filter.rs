//! A member's part in a [partition](crate::host::partition).

use std::collections::BTreeSet;
use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::{io, thread};

use rustix::net::netlink::NETFILTER;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::netlink;
use crate::Subnet;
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
            // On a thread that need not come back from the namespace.
            let sent = thread::scope(|scope| scope.spawn(send).join());
            sent.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.peers = peers;
        }
        Ok(())
    }
}
