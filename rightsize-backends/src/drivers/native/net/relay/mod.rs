//! Carries traffic from sockets in one namespace to addresses in another, on one thread.

mod tcp;
mod udp;

use std::io;
use std::mem::MaybeUninit;
use std::net::{SocketAddrV4, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;

use self::tcp::{Connections, Ending};
use self::udp::Flows;
use super::worker::{Stop, Worker};
use crate::Protocol;

/// Holds the largest datagram.
const BUFFER: usize = 64 << 10;
/// How long a slow client has to take a stopped container's last bytes.
const LINGER: Duration = Duration::from_millis(250);

/// A bound socket, and where what arrives there is to go.
pub(super) struct Route {
    entrance: Entrance,
    to: SocketAddrV4,
    ending: Ending,
}

enum Entrance {
    Tcp(TcpListener),
    Udp(UdpSocket),
}

impl Route {
    /// Binds in the calling thread's namespace.
    pub(super) fn open(
        protocol: Protocol,
        from: SocketAddrV4,
        to: SocketAddrV4,
    ) -> io::Result<Self> {
        let entrance = match protocol {
            Protocol::Tcp => {
                let listener = TcpListener::bind(from)?;
                // The standard library's backlog is too short for a pool that connects at once.
                rustix::net::listen(&listener, libc::SOMAXCONN)?;
                listener.set_nonblocking(true).map(|()| Entrance::Tcp(listener))?
            }
            Protocol::Udp => {
                let socket = UdpSocket::bind(from)?;
                socket.set_nonblocking(true).map(|()| Entrance::Udp(socket))?
            }
        };
        Ok(Self { entrance, to, ending: Ending::AlwaysClose })
    }

    pub(super) fn passing_resets(self) -> Self {
        Self { ending: Ending::AsItComes, ..self }
    }
}

/// Relays into the calling thread's namespace, if there is anything to relay.
pub(super) fn spawn(routes: Vec<Route>) -> io::Result<Option<Worker>> {
    if routes.is_empty() {
        return Ok(None);
    }
    let poller = Poller(epoll::create(CreateFlags::CLOEXEC)?);
    Worker::spawn(move |stop| serve(&routes, &poller, &stop)).map(Some)
}

/// What an event is about.
#[derive(Clone, Copy)]
enum Token {
    Stop,
    Route(usize),
    TcpEnd(usize),
    UdpFlow(usize),
}

impl Token {
    fn pack(self) -> EventData {
        let (kind, index) = match self {
            Self::Stop => (0, 0),
            Self::Route(index) => (1, index),
            Self::TcpEnd(index) => (2, index),
            Self::UdpFlow(index) => (3, index),
        };
        EventData::new_u64((index as u64) << 2 | kind)
    }

    fn unpack(data: EventData) -> Self {
        let index = (data.u64() >> 2) as usize;
        match data.u64() & 3 {
            0 => Self::Stop,
            1 => Self::Route(index),
            2 => Self::TcpEnd(index),
            _ => Self::UdpFlow(index),
        }
    }
}

struct Poller(OwnedFd);

impl Poller {
    fn watch(&self, source: impl AsFd, token: Token, events: EventFlags) -> io::Result<()> {
        Ok(epoll::add(&self.0, source, token.pack(), events)?)
    }
}

fn serve(routes: &[Route], poller: &Poller, stop: &Stop) -> io::Result<()> {
    poller.watch(stop, Token::Stop, EventFlags::IN | EventFlags::ONESHOT)?;
    for (index, route) in routes.iter().enumerate() {
        match &route.entrance {
            Entrance::Tcp(socket) => poller.watch(socket, Token::Route(index), EventFlags::IN),
            Entrance::Udp(socket) => poller.watch(socket, Token::Route(index), EventFlags::IN),
        }?;
    }
    let (mut connections, mut flows) = (Connections::default(), Flows::default());
    let (mut buffer, mut space) = (vec![0; BUFFER], [MaybeUninit::uninit(); 128]);
    let mut deadline: Option<Instant> = None;
    while deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let patience = deadline.map(|deadline| {
            if connections.are_flushed() {
                Timespec::default()
            } else {
                (deadline - Instant::now()).try_into().unwrap_or_default()
            }
        });
        let events = match epoll::wait(&poller.0, &mut space, patience.as_ref()) {
            Ok(([], _)) => break,
            Err(Errno::INTR) => continue,
            result => result?.0,
        };
        for event in events {
            match Token::unpack(event.data) {
                Token::Stop => deadline = Some(Instant::now() + LINGER),
                Token::TcpEnd(end) => connections.advance(end, event.flags, poller, &mut buffer),
                Token::UdpFlow(flow) => flows.carry_back(flow, &mut buffer),
                Token::Route(index) => match &routes[index] {
                    Route { entrance: Entrance::Tcp(listener), to, ending } => {
                        connections.accept(listener, *to, *ending, poller);
                    }
                    Route { entrance: Entrance::Udp(socket), to, .. } => {
                        flows.carry(socket, *to, poller, &mut buffer);
                    }
                },
            }
        }
    }
    Ok(())
}
