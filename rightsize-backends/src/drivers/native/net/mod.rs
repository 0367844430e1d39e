//! Networking. Every interface is in a namespace of ours; the machine's own are never touched.

mod dead_end;
mod filter;
mod guest;
mod listeners;
pub(super) mod names;
mod netlink;
mod outbound;
mod relay;
mod resolver;
mod subnets;
pub(super) mod switch;
mod worker;

use std::fs::{self, File};
use std::io;

use rustix::thread::UnshareFlags;

pub(super) use self::dead_end::DeadEnd;
pub(super) use self::guest::GuestNetwork;
pub(super) use self::listeners::Listeners;
use super::sys;

/// Moves the calling thread to a new network namespace, and gives that.
fn enter_new_namespace() -> io::Result<File> {
    sys::unshare(UnshareFlags::NEWNET)?;
    // As on Docker's networks, only the loopback has IPv6.
    tune("ipv6/conf/default/disable_ipv6", "1");
    File::open("/proc/thread-self/ns/net")
}

/// Changes a setting of the calling thread's namespace, if the kernel has it and allows that.
fn tune(setting: &str, value: &str) {
    let _ = fs::write(format!("/proc/sys/net/{setting}"), value);
}
