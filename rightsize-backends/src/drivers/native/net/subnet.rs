//! Each network has a range of addresses to itself, so that a container can be on several.

use std::net::Ipv4Addr;
use std::path::Path;

use crate::host::Lock;
use crate::{Failure, Result};

pub(super) const PREFIX: u8 = 21;
const SIZE: u32 = 1 << (32 - PREFIX);
const COUNT: u32 = 1024;

#[derive(Clone, Copy)]
pub(super) struct Subnet(Ipv4Addr);

impl Subnet {
    pub(super) const FIRST: Self = Self(Ipv4Addr::new(10, 213, 0, 0));

    /// The lowest that no network has. It is taken for as long as the lock is held.
    pub(super) fn take(locks: &Path) -> Result<(Self, Lock)> {
        for index in 0..COUNT {
            if let Some(lock) = Lock::try_acquire(&locks.join(index.to_string()))? {
                return Ok((
                    Self(Ipv4Addr::from_bits(Self::FIRST.0.to_bits() + index * SIZE)),
                    lock,
                ));
            }
        }
        Err(Failure::other(format!("there are {COUNT} networks already"))
            .with_hint("run fewer tests at once, or remove old ones with `rightsize prune`"))
    }

    pub(super) fn of(address: Ipv4Addr) -> Self {
        Self(Ipv4Addr::from_bits(address.to_bits() / SIZE * SIZE))
    }

    /// It starts again after the last.
    pub(super) fn nth(self, n: u16) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.0.to_bits() + u32::from(n) % SIZE)
    }
}
