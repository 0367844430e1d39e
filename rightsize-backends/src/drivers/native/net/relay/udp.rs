//! Relayed datagrams. Each client gets a socket of its own, so that replies find their way back.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::time::Instant;

use rustix::event::epoll::EventFlags;

use super::{Poller, Token};

/// Past this, a new client takes the place of the one that has been silent longest.
const MOST_FLOWS: usize = 1024;

/// A datagram that cannot be passed on is lost, as on any network.
#[derive(Default)]
pub(super) struct Flows<'a>(Vec<Flow<'a>>);

struct Flow<'a> {
    entrance: &'a UdpSocket,
    client: SocketAddr,
    to_server: UdpSocket,
    last_used: Instant,
}

impl<'a> Flows<'a> {
    pub(super) fn carry(
        &mut self,
        from: &'a UdpSocket,
        to: SocketAddrV4,
        poller: &Poller,
        buffer: &mut [u8],
    ) {
        let Ok((length, client)) = from.recv_from(buffer) else { return };
        let known = |flow: &Flow<'_>| flow.client == client && std::ptr::eq(flow.entrance, from);
        let index =
            self.0.iter().position(known).or_else(|| self.open(from, client, to, poller).ok());
        if let Some(flow) = index.map(|index| &mut self.0[index]) {
            flow.last_used = Instant::now();
            let _ = flow.to_server.send(&buffer[..length]);
        }
    }

    pub(super) fn carry_back(&self, index: usize, buffer: &mut [u8]) {
        let flow = &self.0[index];
        if let Ok(length) = flow.to_server.recv(buffer) {
            let _ = flow.entrance.send_to(&buffer[..length], flow.client);
        }
    }

    fn open(
        &mut self,
        entrance: &'a UdpSocket,
        client: SocketAddr,
        to: SocketAddrV4,
        poller: &Poller,
    ) -> io::Result<usize> {
        let index = match self.0.len() {
            MOST_FLOWS => (0..MOST_FLOWS).min_by_key(|index| self.0[*index].last_used).unwrap_or(0),
            unused => unused,
        };
        let to_server = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        to_server.connect(to)?;
        to_server.set_nonblocking(true)?;
        poller.watch(&to_server, Token::UdpFlow(index), EventFlags::IN)?;
        let flow = Flow { entrance, client, to_server, last_used: Instant::now() };
        match self.0.get_mut(index) {
            Some(oldest) => *oldest = flow,
            None => self.0.push(flow),
        }
        Ok(index)
    }
}
