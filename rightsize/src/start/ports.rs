//! Host ports are chosen before a container is created, so that it can be told them and keep them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use rightsize_backends::{Port, Protocol};
use socket2::{Domain, Socket, Type};

use super::port_round::{CANDIDATES, Round};
use crate::host::cache_dir;
use crate::spec::Ports;
use crate::{Error, Result};

/// The host ports that a container is about to get.
#[derive(Clone, Debug)]
pub struct MappedPorts {
    host: &'static str,
    pub(super) ports: Vec<Port>,
}

impl MappedPorts {
    /// The address at which they will answer.
    pub fn host(&self) -> &str {
        self.host
    }

    /// The host port for this TCP port, if it is exposed.
    pub fn tcp(&self, port: u16) -> Option<u16> {
        self.find(Protocol::Tcp, port)
    }

    /// The host port for this UDP port, if it is exposed.
    pub fn udp(&self, port: u16) -> Option<u16> {
        self.find(Protocol::Udp, port)
    }

    fn find(&self, protocol: Protocol, guest: u16) -> Option<u16> {
        Some(self.ports.iter().find(|it| (it.protocol, it.guest) == (protocol, guest))?.host)
    }

    pub(super) fn choose(host: &'static str, exposed: &Ports) -> Result<Self> {
        let fixed = |protocol| match protocol {
            Protocol::Tcp => &exposed.fixed,
            Protocol::Udp => &exposed.fixed_udp,
        };
        for protocol in [Protocol::Tcp, Protocol::Udp] {
            if let Some(port) = fixed(protocol).values().find(|&&port| !is_free(protocol, port)) {
                let hint = "end what holds it, or let `with_exposed_port` choose a free one";
                return Err(Error::invalid(format!("host port {port} is taken"), hint));
            }
        }
        let round = Round::recorded_in(cache_dir().join("locks/ports"));
        let mut candidates = round.take(CANDIDATES.len());
        Self::assign(host, exposed, |protocol, guest| {
            let is_unfixed = |port: &u16| !fixed(protocol).values().any(|fixed| fixed == port);
            let chosen = fixed(protocol).get(&guest).copied();
            chosen.or_else(|| candidates.find(|&port| is_unfixed(&port) && is_free(protocol, port)))
        })
        .ok_or_else(|| {
            let problem = format!("too few ports of 127.0.0.1 are free in {CANDIDATES:?}");
            Error::invalid(problem, "expose fewer ports, or end what holds them")
        })
    }

    /// `None` if `host_port` has none for one of the exposed ports.
    pub(super) fn assign(
        host: &'static str,
        exposed: &Ports,
        mut host_port: impl FnMut(Protocol, u16) -> Option<u16>,
    ) -> Option<Self> {
        let tcp = exposed.tcp.iter().map(|&port| (Protocol::Tcp, port));
        let udp = exposed.udp.iter().map(|&port| (Protocol::Udp, port));
        let port =
            |(protocol, guest)| Some(Port { protocol, guest, host: host_port(protocol, guest)? });
        Some(Self { host, ports: tcp.chain(udp).map(port).collect::<Option<_>>()? })
    }
}

fn is_free(protocol: Protocol, port: u16) -> bool {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    match protocol {
        Protocol::Tcp => bind_tcp(address).is_ok(),
        Protocol::Udp => UdpSocket::bind(address).is_ok(),
    }
}

/// Binds without listening: a child that another thread is forking would inherit a listener, and hold
/// the port.
fn bind_tcp(address: SocketAddr) -> io::Result<()> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    // As a server does. On Windows it would allow a port that is taken.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into())
}
