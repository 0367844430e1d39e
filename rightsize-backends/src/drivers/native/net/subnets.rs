//! Unless its user has chosen one, each network has a subnet to itself, so that a container can be on several.

use std::net::Ipv4Addr;
use std::path::Path;

use crate::host::Lock;
use crate::{Failure, Result, Subnet};

const PREFIX: u8 = 21;
const COUNT: u32 = 1024;

pub(super) const FIRST: Subnet = Subnet::new(Ipv4Addr::new(10, 213, 0, 0), PREFIX);

/// The lowest that no network has. It is taken for as long as the lock is held.
pub(super) fn take(locks: &Path) -> Result<(Subnet, Lock)> {
    for index in 0..COUNT {
        if let Some(lock) = Lock::try_acquire(&locks.join(index.to_string()))? {
            return Ok((Subnet::new(FIRST.nth(index << (32 - PREFIX)), PREFIX), lock));
        }
    }
    Err(Failure::other(format!("there are {COUNT} networks already"))
        .with_hint("run fewer tests at once, or remove old ones with `rightsize prune`"))
}
