//! As much of a SOCKS5 server (RFC 1928) as msb uses: no login, and addresses but no names.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

use crate::Protocol;
use crate::drivers::microsandbox::agent::{Agent, Tunnel};
use crate::host::supervised::name_server::connect_udp;

const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const CONNECT: u8 = 1;
const ASSOCIATE: u8 = 3;
const IPV4: u8 = 1;
const IPV6: u8 = 4;
/// What comes before the address of a datagram that is not fragmented.
const DATAGRAM: [u8; 3] = [0; 3];
const NOWHERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

pub(super) trait Router: Sync {
    fn route(&self, protocol: Protocol, destination: SocketAddr) -> io::Result<Route>;
}

pub(super) enum Route {
    Direct(SocketAddr),
    /// A port of the guest that has this agent.
    Inside {
        agent: PathBuf,
        port: u16,
    },
}

enum Server {
    Direct(TcpStream),
    Inside(Tunnel),
}

pub(super) fn serve(listener: &TcpListener, router: &impl Router) -> ! {
    thread::scope(|scope| {
        loop {
            let serving = listener.accept().and_then(|(client, _)| {
                thread::Builder::new().spawn_scoped(scope, move || answer(&client, router))
            });
            if serving.is_err() {
                // Out of descriptors or threads, until some connection ends.
                thread::sleep(Duration::from_millis(10));
            }
        }
    })
}

fn answer(mut client: &TcpStream, router: &impl Router) -> io::Result<()> {
    client.set_nodelay(true)?;
    let [VERSION, logins] = take(&mut client)? else { return Err(ErrorKind::InvalidData.into()) };
    client.read_exact(&mut vec![0; logins.into()])?;
    client.write_all(&[VERSION, NO_LOGIN])?;
    let [_, command, _] = take(&mut client)?;
    let destination = read_address(&mut client)?;
    match command {
        CONNECT => match router.route(Protocol::Tcp, destination).and_then(connect) {
            Ok(server) => reply(client, Ok(NOWHERE)).and_then(|()| match server {
                Server::Direct(server) => join(client, &server),
                Server::Inside(tunnel) => tunnel.serve(client),
            }),
            Err(error) => reply(client, Err(error.kind())),
        },
        ASSOCIATE => relay_datagrams(client, router),
        _ => reply(client, Err(ErrorKind::Unsupported)),
    }
}

fn connect(route: Route) -> io::Result<Server> {
    match route {
        Route::Direct(address) => {
            let server = TcpStream::connect(address)?;
            server.set_nodelay(true).map(|()| Server::Direct(server))
        }
        Route::Inside { agent, port } => {
            Agent::connect(&agent).map_err(io::Error::other)?.dial(port).map(Server::Inside)
        }
    }
}

fn reply(mut client: &TcpStream, bound: Result<SocketAddr, ErrorKind>) -> io::Result<()> {
    let code = match bound {
        Ok(_) => 0,
        Err(ErrorKind::NetworkUnreachable) => 3,
        Err(ErrorKind::HostUnreachable) => 4,
        Err(ErrorKind::ConnectionRefused) => 5,
        Err(ErrorKind::Unsupported) => 7,
        Err(_) => 1,
    };
    client.write_all(&[&[VERSION, code, 0], &address_bytes(bound.unwrap_or(NOWHERE))[..]].concat())
}

/// Each direction ends by itself, unless one fails.
fn join(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    let carry = |mut from: &TcpStream, mut to: &TcpStream| match io::copy(&mut from, &mut to) {
        Ok(_) => to.shutdown(Shutdown::Write),
        Err(_) => from.shutdown(Shutdown::Both).and(to.shutdown(Shutdown::Both)),
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || carry(client, server))?;
        carry(server, client)
    })
}

/// Lasts as long as the connection that asked for it.
fn relay_datagrams(client: &TcpStream, router: &impl Router) -> io::Result<()> {
    let inner = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    reply(client, Ok(inner.local_addr()?))?;
    let (mut flows, mut buffer) = (Vec::<(SocketAddr, UdpSocket)>::new(), vec![0; 1 << 16]);
    loop {
        let sockets = [client.as_fd(), inner.as_fd()].into_iter();
        let sockets = sockets.chain(flows.iter().map(|(_, outer)| outer.as_fd()));
        let mut events: Vec<_> =
            sockets.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        poll(&mut events, None)?;
        match events.iter().position(|event| !event.revents().is_empty()) {
            None | Some(0) => return Ok(()),
            Some(1) => {
                let (length, sender) = inner.recv_from(&mut buffer)?;
                inner.connect(sender)?;
                // What cannot be delivered is lost, as on any network.
                let _ = send_out(&buffer[..length], &mut flows, router);
            }
            Some(index) => {
                let (source, outer) = &flows[index - 2];
                let _ = outer.recv(&mut buffer).and_then(|length| {
                    inner
                        .send(&[&DATAGRAM, &address_bytes(*source)[..], &buffer[..length]].concat())
                });
            }
        }
    }
}

fn send_out(
    datagram: &[u8],
    flows: &mut Vec<(SocketAddr, UdpSocket)>,
    router: &impl Router,
) -> io::Result<usize> {
    let mut payload = datagram.strip_prefix(&DATAGRAM).ok_or(ErrorKind::InvalidData)?;
    let destination = read_address(&mut payload)?;
    let Route::Direct(address) = router.route(Protocol::Udp, destination)? else {
        return Err(ErrorKind::Unsupported.into());
    };
    let leads_there = |outer: &UdpSocket| outer.peer_addr().is_ok_and(|peer| peer == address);
    if let Some((_, outer)) = flows.iter().find(|it| it.0 == destination && leads_there(&it.1)) {
        return outer.send(payload);
    }
    let outer = connect_udp(address)?;
    outer.send(payload).inspect(|_| flows.push((destination, outer)))
}

fn read_address(from: &mut impl Read) -> io::Result<SocketAddr> {
    let address = match take(from)? {
        [IPV4] => IpAddr::from(take::<4>(from)?),
        [IPV6] => IpAddr::from(take::<16>(from)?),
        _ => return Err(ErrorKind::Unsupported.into()),
    };
    Ok(SocketAddr::new(address, u16::from_be_bytes(take(from)?)))
}

fn address_bytes(address: SocketAddr) -> Vec<u8> {
    let port = address.port().to_be_bytes();
    match address.ip() {
        IpAddr::V4(address) => [&[IPV4][..], &address.octets(), &port].concat(),
        IpAddr::V6(address) => [&[IPV6][..], &address.octets(), &port].concat(),
    }
}

fn take<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}
