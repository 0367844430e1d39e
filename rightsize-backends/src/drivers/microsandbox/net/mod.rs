//! A container's way to other containers and to the host.
//!
//! msb joins no machines to each other, but it sends a guest's lookups to a name server and its
//! connections to a proxy of our choice. The name server gives each member an address in a range
//! that leads nowhere else, and the [`socks`] relay takes that address to the member. So the guest
//! needs no program of ours, and a name is looked up only when it is used.

mod members;
mod socks;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::SystemTime;

pub(super) use self::members::Member;
use self::socks::{Route, Router};
use super::agent::Agent;
use super::lock;
use super::msb::Home;
use crate::host::supervised::name_server;
use crate::{ContainerSpec, HOST_ALIAS, Protocol, Result, Socket};

/// Reserved for benchmarks by RFC 2544.
const RANGE: &str = "198.18.0.0/15";
const FIRST_ADDRESS: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const ADDRESSES: usize = (1 << 17) - 2;

/// Serves the container until this process ends, and gives the flags that tell `msb create` so.
pub(super) fn serve(home: &Home, spec: &ContainerSpec) -> Result<Vec<String>> {
    let outside = if spec.network_disabled { "--net-default-egress=deny" } else { "--net=public" };
    if spec.network.is_none() && spec.host_access.is_empty() {
        return Ok(vec![outside.to_owned()]);
    }
    let names = Arc::new(Names {
        home: home.clone(),
        networks: spec.networks().map(|(name, _)| home.network(name)).collect::<Result<_>>()?,
        host_access: spec.host_access.clone(),
        has_outside: !spec.network_disabled,
        asked_for: Mutex::default(),
        seen_listening: Mutex::default(),
    });
    let resolver = Arc::new(UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?);
    let relay = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    // The default backlog would make a burst of connections wait for seconds.
    rustix::net::listen(&relay, 4096).map_err(io::Error::from)?;
    let flags = vec![
        format!("--dns-nameserver={}", resolver.local_addr()?),
        format!("--proxy=socks5://{}", relay.local_addr()?),
        outside.to_owned(),
        // This also exempts the range from msb's guard against DNS rebinding.
        format!("--net-rule=allow@dns,allow@{RANGE}"),
    ];
    let router = Arc::clone(&names);
    thread::Builder::new().spawn(move || socks::serve(&relay, &*router))?;
    thread::Builder::new().spawn(move || {
        let upstream = names.has_outside.then_some(name_server::of_this_machine);
        loop {
            // A client asks again if it gets no answer.
            let _ = name_server::answer_one(&resolver, |name| names.address_of(name), upstream);
        }
    })?;
    Ok(flags)
}

/// One container's view of its networks.
struct Names {
    home: Home,
    networks: Vec<PathBuf>,
    host_access: Vec<u16>,
    has_outside: bool,
    /// An address stands for the name at its place here, whichever container holds that by now.
    asked_for: Mutex<Vec<String>>,
    /// A member, its start and its port. Only the first connection to each pays for a look.
    seen_listening: Mutex<HashSet<(String, SystemTime, u16)>>,
}

impl Names {
    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        if name != HOST_ALIAS || self.host_access.is_empty() {
            self.member(name)?;
        }
        let mut names = lock(&self.asked_for);
        let index = names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.to_owned());
            names.len() - 1
        });
        (index < ADDRESSES).then(|| Ipv4Addr::from_bits(FIRST_ADDRESS + index as u32))
    }

    fn member(&self, name: &str) -> Option<Member> {
        self.networks.iter().find_map(|network| Member::find(&self.home, network, name))
    }

    /// A published port accepts before its server listens, which a client that waits for the server
    /// would take for success.
    fn is_yet_to_listen(&self, member: &Member, port: u16) -> bool {
        let server = (member.name.clone(), member.since, port);
        if lock(&self.seen_listening).contains(&server) {
            return false;
        }
        let agent = Agent::connect(&self.home.agent_socket(&member.name));
        // A paused machine cannot say, and its port must hold the connection.
        let Ok(socket) = agent.and_then(|mut agent| Ok(agent.socket(port)?)) else { return false };
        if socket == Socket::Listening {
            lock(&self.seen_listening).insert(server);
        }
        socket != Socket::Listening
    }
}

impl Router for Names {
    fn route(&self, protocol: Protocol, destination: SocketAddr) -> io::Result<Route> {
        let index = match destination.ip().to_canonical() {
            IpAddr::V4(address) => address.to_bits().wrapping_sub(FIRST_ADDRESS) as usize,
            IpAddr::V6(_) => usize::MAX,
        };
        if index >= ADDRESSES {
            let outside = self.has_outside.then_some(Route::Direct(destination));
            return Ok(outside.ok_or(ErrorKind::NetworkUnreachable)?);
        }
        let name = lock(&self.asked_for).get(index).cloned().ok_or(ErrorKind::HostUnreachable)?;
        let (port, on_loopback) =
            (destination.port(), |port| Route::Direct((Ipv4Addr::LOCALHOST, port).into()));
        if name == HOST_ALIAS {
            let is_open = protocol == Protocol::Tcp && self.host_access.contains(&port);
            return Ok(is_open.then(|| on_loopback(port)).ok_or(ErrorKind::ConnectionRefused)?);
        }
        let member = self.member(&name).ok_or(ErrorKind::HostUnreachable)?;
        Ok(match member.published(protocol, port) {
            Some(_) if protocol == Protocol::Tcp && self.is_yet_to_listen(&member, port) => {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            Some(published) => on_loopback(published),
            None => Route::Inside { agent: self.home.agent_socket(&member.name), port },
        })
    }
}
