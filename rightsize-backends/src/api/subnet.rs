use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// A range of IPv4 addresses, such as `172.28.0.0/16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subnet {
    base: Ipv4Addr,
    prefix: u8,
}

impl Subnet {
    /// The range of the addresses whose first `prefix` bits are those of `address`.
    pub const fn new(address: Ipv4Addr, prefix: u8) -> Self {
        let prefix = if prefix > 32 { 32 } else { prefix };
        let mask = (u64::MAX << (32 - prefix)) as u32;
        Self { base: Ipv4Addr::from_bits(address.to_bits() & mask), prefix }
    }

    /// Reads `address/prefix`.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/')?;
        Some(Self::new(address.parse().ok()?, prefix.parse().ok().filter(|prefix| *prefix <= 32)?))
    }

    /// How many bits its addresses have in common.
    pub fn prefix(self) -> u8 {
        self.prefix
    }

    /// The address that comes `n` after its first.
    pub fn nth(self, n: u32) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.base.to_bits().wrapping_add(n))
    }

    /// Where its members send what is for the outside.
    pub fn gateway(self) -> Ipv4Addr {
        self.nth(1)
    }

    /// The addresses that members can have: all but the first, the gateway's and the last.
    pub fn members(self) -> RangeInclusive<Ipv4Addr> {
        let size = 1u64 << (32 - self.prefix);
        self.nth(2)..=self.nth(size.saturating_sub(2) as u32)
    }

    /// Whether the two have an address in common.
    #[doc(hidden)]
    pub fn overlaps(self, other: Self) -> bool {
        (self.base.to_bits() ^ other.base.to_bits()).leading_zeros()
            >= self.prefix.min(other.prefix).into()
    }
}

impl Display for Subnet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.base, self.prefix)
    }
}
