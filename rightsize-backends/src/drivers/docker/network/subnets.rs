//! Chooses subnets that hide nothing that this machine can reach.

use std::net::Ipv4Addr;

use crate::Subnet;

const PREFIX: u8 = 24;
const ATTEMPTS_PER_RANGE: usize = 32;

/// In order of preference. None is among the engine's default pools.
const RANGES: [Subnet; 3] = [
    Subnet::new(Ipv4Addr::new(10, 208, 0, 0), 12),
    Subnet::new(Ipv4Addr::new(172, 16, 0, 0), 16),
    Subnet::new(Ipv4Addr::new(198, 19, 0, 0), 16),
];

pub(crate) fn ranges() -> String {
    RANGES.map(|range| range.to_string()).join(", ")
}

/// Parses `/proc/net/route`. Routes wider than a /8 are default routes, or a VPN's halves of one.
pub(crate) fn routes(table: &str) -> Vec<Subnet> {
    let address = |hex: &str| u32::from_str_radix(hex, 16).ok().map(u32::from_be);
    let route = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let (base, mask) = (address(fields.nth(1)?)?, address(fields.nth(5)?)?);
        Some(Subnet::new(base.into(), mask.count_ones() as u8))
    };
    table.lines().filter_map(route).filter(|route| route.prefix() >= 8).collect()
}

/// In random order, so that processes which choose at once seldom collide.
pub(crate) fn candidates(
    routes: &[Subnet],
    mut random: fastrand::Rng,
) -> impl Iterator<Item = Subnet> {
    RANGES.into_iter().flat_map(move |range| {
        let count = 1 << (PREFIX - range.prefix());
        // An odd stride visits every index once.
        let (first, stride) = (random.u32(..count), random.u32(..count) | 1);
        (0..count)
            .map(move |step| (first + step * stride) % count)
            .map(move |index| Subnet::new(range.nth(index << (32 - PREFIX)), PREFIX))
            .filter(|subnet| !routes.iter().any(|route| route.overlaps(*subnet)))
            .take(ATTEMPTS_PER_RANGE)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn reads_routes_without_the_default_ones() {
        let table = "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU\n\
                     eth0 00000000 010200C0 0003 0 0 0 00000000 0\n\
                     tun0 00000080 010200C0 0003 0 0 0 00000080 0\n\
                     docker0 000011AC 00000000 0001 0 0 0 0000FFFF 0";
        assert_eq!(routes(table), [Subnet::new(Ipv4Addr::new(172, 17, 0, 0), 16)]);
    }

    #[test]
    fn a_route_over_the_first_range_moves_us_to_the_next() {
        let vpn = [Subnet::new(Ipv4Addr::new(10, 0, 0, 0), 8)];
        let first = candidates(&vpn, fastrand::Rng::with_seed(1)).next().unwrap();
        assert!(first.to_string().starts_with("172.16."), "{first}");
        assert_eq!(candidates(&RANGES, fastrand::Rng::with_seed(1)).count(), 0);
    }

    #[test]
    fn candidates_are_distinct_and_hold_no_routed_address() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let routes: Vec<_> = (0..40)
                .map(|_| Subnet::new(RANGES[0].nth(random.u32(..1 << 20)), random.u8(16..=32)))
                .collect();
            let chosen: Vec<_> = candidates(&routes, random).collect();
            for (index, subnet) in chosen.iter().enumerate() {
                assert!(!chosen[..index].contains(subnet));
                for route in &routes {
                    let size = 1 << (32 - route.prefix());
                    assert!(subnet.nth(255) < route.nth(0) || subnet.nth(0) >= route.nth(size));
                }
            }
        }
    }
}
