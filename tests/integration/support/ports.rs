//! Host ports that a test fixes.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;

use socket2::{Domain, Socket, Type};

/// Give each test a range of its own below 20000, where neither rightsize nor the kernel chooses.
pub(crate) fn free_port(mut range: Range<u16>) -> u16 {
    // Binds without listening: a child that another test is forking would inherit a listener.
    let is_free = |port: &u16| {
        let probe = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        probe.set_reuse_address(true).unwrap();
        probe.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, *port)).into()).is_ok()
    };
    range.find(is_free).expect("all of the test's ports are taken")
}
