//! Asks `sock_diag(7)` who listens. Reading `/proc/net/tcp` instead would walk the machine's whole
//! table of connections, which takes milliseconds.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::OwnedFd;

use rustix::net::{RecvFlags, netlink::SOCK_DIAG, recv};

use super::netlink;
use crate::Socket;
use crate::host::netlink::HEADER;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u32 = 10;

pub(crate) struct Listeners(OwnedFd);

impl Listeners {
    /// Watches the calling thread's namespace.
    pub(super) fn open() -> io::Result<Self> {
        netlink::socket(Some(SOCK_DIAG)).map(Self)
    }

    pub(crate) fn find(&self, port: u16) -> io::Result<Socket> {
        let addresses =
            [self.addresses(libc::AF_INET, port)?, self.addresses(libc::AF_INET6, port)?];
        Ok(match addresses.concat() {
            addresses if addresses.is_empty() => Socket::Closed,
            addresses if addresses.iter().all(IpAddr::is_loopback) => Socket::LoopbackOnly,
            _ => Socket::Listening,
        })
    }

    fn addresses(&self, family: i32, port: u16) -> io::Result<Vec<IpAddr>> {
        // An `inet_diag_req_v2`.
        let mut request = [0; 56];
        request[..2].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8]);
        request[4..8].copy_from_slice(&(1u32 << TCP_LISTEN).to_ne_bytes());
        request[8..10].copy_from_slice(&port.to_be_bytes());
        netlink::request(&self.0, SOCK_DIAG_BY_FAMILY, libc::NLM_F_DUMP as u16, &request)?;
        let (mut addresses, mut buffer) = (Vec::new(), [0; 8192]);
        loop {
            let (received, _) = recv(&self.0, &mut buffer, RecvFlags::empty())?;
            let mut rest = &buffer[..received];
            while let Some(&[a, b, c, d, e, f]) = rest.first_chunk() {
                let length = u32::from_ne_bytes([a, b, c, d]) as usize;
                let body = &rest[HEADER..length];
                match u16::from_ne_bytes([e, f]) {
                    SOCK_DIAG_BY_FAMILY => addresses.extend(local_address(family, &body[8..])),
                    // The end, with its error number.
                    _ if body.starts_with(&[0; 4]) => return Ok(addresses),
                    _ => return Err(io::ErrorKind::Unsupported.into()),
                }
                rest = &rest[length..];
            }
        }
    }
}

fn local_address(family: i32, bytes: &[u8]) -> Option<IpAddr> {
    Some(match family {
        libc::AF_INET => Ipv4Addr::from(*bytes.first_chunk::<4>()?).into(),
        _ => Ipv6Addr::from(*bytes.first_chunk::<16>()?).to_canonical(),
    })
}
