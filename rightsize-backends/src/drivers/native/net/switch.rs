//! The helper that is a network: a bridge in a namespace of its own, the names of its members, and
//! its partition.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::netlink::{Netlink, Peer};
use super::{enter_new_namespace, subnets};
use crate::drivers::native::context::Context;
use crate::drivers::native::sys;
use crate::drivers::native::wire::{self, Call, Caller};
use crate::host::partition::{cannot_filter, peers_of};
use crate::{Failure, Partition, Result, Subnet, host};

/// All that a switch is told.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) directory: PathBuf,
    /// The one that its user has chosen.
    pub(crate) subnet: Option<Subnet>,
    /// Where the locks of the other subnets are.
    pub(crate) subnets: PathBuf,
    /// The directories of the other networks.
    pub(crate) others: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answers with the switch's process id, and the inode of its user namespace.
    Identify,
    /// Comes with the member's namespace. The membership lasts as long as the connection.
    Join(Seat),
    Resolve {
        name: String,
    },
    Partition(Partition),
    Remove,
}

/// What a member asks for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Seat {
    pub(super) interface: String,
    /// The first is unique.
    pub(super) names: Vec<String>,
    /// The address that its user has chosen.
    pub(super) fixed: Option<Ipv4Addr>,
    /// The address that it had before a restart.
    pub(super) previous: Option<Ipv4Addr>,
}

/// What a member gets.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Address {
    pub(super) own: Ipv4Addr,
    pub(super) subnet: Subnet,
}

pub(crate) fn answers(network: &Path) -> bool {
    identify(network).is_ok()
}

pub(crate) fn user_namespace(network: &Path) -> Result<File> {
    let (process, inode) = identify(network)?;
    let namespace = File::open(format!("/proc/{process}/ns/user")).and_then(|namespace| {
        // A switch in another container has an id that means another process here.
        let is_its_own = namespace.metadata()?.ino() == inode;
        is_its_own.then_some(namespace).ok_or(ErrorKind::NotFound.into())
    });
    namespace.cannot("open the network's user namespace")
}

fn identify(network: &Path) -> Result<(u32, u64)> {
    let answer = Call::to(network, &Request::Identify, &[]).and_then(|call| call.wait());
    answer.cannot("reach the container's network")?
}

/// Gives a namespace an interface, and tells the address to put on it.
pub(super) fn join(network: &Path, namespace: &File, seat: Seat) -> Result<(Address, Call)> {
    let call = Call::to(network, &Request::Join(seat), &[namespace.as_fd()]);
    let (address, membership) =
        call.and_then(|call| Ok((call.wait()?, call))).cannot("reach the container's network")?;
    Ok((address?, membership))
}

pub(super) fn resolve(network: &Path, name: &str) -> Option<Ipv4Addr> {
    Call::to(network, &Request::Resolve { name: name.to_owned() }, &[]).ok()?.wait().ok()?.ok()?
}

struct Switch {
    netlink: Netlink,
    bridge: u32,
    subnet: Subnet,
    /// Oldest first.
    members: Vec<Member>,
    next_port: u32,
    /// The address that was handed out last.
    last: Ipv4Addr,
    partition: Partition,
}

struct Member {
    names: Vec<String>,
    address: Ipv4Addr,
    port: u32,
    filter: Filter,
}

/// Creates the network and answers calls. Returns only if it cannot be created.
pub(crate) fn serve(plan: &Plan, creator: &mut Caller) -> Result<()> {
    let (listener, directory) = (creator.file()?, &plan.directory);
    let (subnet, _taken) = match plan.subnet {
        Some(chosen) => (chosen, None),
        None => subnets::take(&plan.subnets).map(|(subnet, lock)| (subnet, Some(lock)))?,
    };
    let identity = (std::process::id(), fs::metadata("/proc/self/ns/user")?.ino());
    let netlink = enter_new_namespace().and_then(|_| Netlink::open()).cannot("make a network")?;
    let bridge = netlink.add_bridge("bridge").cannot("make a bridge").map_err(|failure| {
        failure.with_hint("load the kernel's modules with `sudo modprobe -a bridge veth`")
    })?;
    // People fix addresses from the low end, so the others begin in the middle.
    let (next_port, last) = (1000, subnet.nth(1 << (31 - subnet.prefix())));
    let (members, partition) = (Vec::new(), Partition::default());
    let switch =
        Mutex::new(Switch { netlink, bridge, subnet, members, next_port, last, partition });
    let switch = || switch.lock().unwrap_or_else(PoisonError::into_inner);
    crate::drivers::native::helper::exit_once_deleted(directory)?;
    creator.reply(Ok(()));
    wire::serve(&listener, |request, mut caller: Caller| match request {
        Request::Identify => caller.reply(Ok(identity)),
        Request::Join(seat) => {
            let joined = caller.file().and_then(|namespace| switch().plug(namespace, seat));
            caller.reply(joined.clone().map(|(own, _)| Address { own, subnet }));
            if let Ok((_, port)) = joined {
                let _ = caller.socket.read(&mut [0]);
                switch().unplug(|member| member.port == port);
            }
        }
        Request::Resolve { name } => caller.reply(Ok(switch().find(&name))),
        Request::Partition(partition) => {
            let mut switch = switch();
            switch.partition = partition;
            caller.reply(switch.update_filters());
        }
        Request::Remove => {
            caller.reply(host::delete_tree(directory).cannot("delete the network's files"));
            sys::exit(0);
        }
    })
}

impl Switch {
    fn plug(&mut self, namespace: File, seat: Seat) -> Result<(Ipv4Addr, u32)> {
        let Seat { interface, names, fixed, previous } = seat;
        // A container that restarts can be back before its departure is noticed.
        self.unplug(|member| member.names.first() == names.first());
        let address = match fixed {
            Some(fixed) if self.is_free(fixed) => fixed,
            Some(fixed) => {
                return Err(Failure::other(format!("another member has the address {fixed}")));
            }
            None => self.free_address(previous)?,
        };
        let port = self.next_port;
        self.next_port += 1;
        let peer = Peer { name: &interface, address, namespace: namespace.as_fd() };
        self.netlink.add_veth(port, Some(self.bridge), peer).map_err(|error| {
            match error.raw_os_error() {
                Some(libc::EXFULL) => Failure::other("a network holds at most 1023 containers"),
                _ => Failure::other(format!("cannot plug into the network: {error}")),
            }
        })?;
        self.members.push(Member { names, address, port, filter: Filter::of(namespace) });
        // Its interface is still down, so no packet gets past.
        self.update_filters().inspect_err(|_| self.unplug(|member| member.port == port))?;
        Ok((address, port))
    }

    fn update_filters(&mut self) -> Result<()> {
        let all: Vec<_> = self.members.iter().map(|it| (it.names[0].clone(), it.address)).collect();
        for Member { names, filter, .. } in &mut self.members {
            let all = all.iter().map(|(name, address)| (&**name, *address));
            let peers = peers_of(&names[0], &self.partition, all);
            filter.set(self.subnet, peers).map_err(|error| cannot_filter(&names[0], error))?;
        }
        Ok(())
    }

    fn unplug(&mut self, has_left: impl Fn(&Member) -> bool) {
        for member in self.members.extract_if(.., |member| has_left(member)) {
            // The port goes with the member's namespace, which closing sockets may keep a while.
            let _ = self.netlink.set_up(member.port, false);
        }
    }

    /// Addresses are handed out in turn, so that a stale one leads nowhere for a long time.
    fn free_address(&mut self, wanted: Option<Ipv4Addr>) -> Result<Ipv4Addr> {
        if let Some(wanted) = wanted.filter(|wanted| self.is_free(*wanted)) {
            return Ok(wanted);
        }
        let all = self.subnet.members();
        let mut in_turn = (self.last..=*all.end()).skip(1).chain(all);
        let full = || Failure::other(format!("no address of {} is free", self.subnet));
        self.last = in_turn.find(|address| self.is_free(*address)).ok_or_else(full)?;
        Ok(self.last)
    }

    fn is_free(&self, address: Ipv4Addr) -> bool {
        self.members.iter().all(|member| member.address != address)
    }

    fn find(&self, name: &str) -> Option<Ipv4Addr> {
        let has_name =
            |member: &&Member| member.names.iter().any(|own| own.eq_ignore_ascii_case(name));
        self.members.iter().rev().find(has_name).map(|member| member.address)
    }
}
