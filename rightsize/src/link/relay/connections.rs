//! A relay's connections, from their opening to their end, and their timers.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Instant;
use std::{io, mem};

use mio::event::Event;
use mio::net::TcpStream;
use mio::{Registry, Token};

use crate::Timeline;
use crate::link::connection::{Connection, Progress};
use crate::link::lane::{CHUNK, Lanes};
use crate::link::socket::Socket;

/// Connection `n` has the tokens `2n` for its client and `2n + 1` for its server. No number is given
/// twice, so a late event about a closed socket is about nothing.
pub(super) struct Connections {
    registry: Registry,
    /// They are tried in turn.
    server_addresses: Vec<SocketAddr>,
    open: BTreeMap<usize, Connection>,
    /// Sockets that are to be reset as soon as they have sent what was written to them.
    draining: BTreeMap<usize, Socket>,
    timers: BTreeSet<(Instant, usize)>,
    last_id: usize,
    buffer: Box<[u8]>,
    timeline: Timeline,
}

impl Connections {
    pub(super) fn new(registry: Registry, server: Vec<SocketAddr>, timeline: Timeline) -> Self {
        Self {
            registry,
            server_addresses: server,
            open: BTreeMap::new(),
            draining: BTreeMap::new(),
            timers: BTreeSet::new(),
            last_id: 0,
            buffer: vec![0; CHUNK].into(),
            timeline,
        }
    }

    /// A client that is refused, or whose server cannot be reached, is reset.
    pub(super) fn open(&mut self, client: TcpStream, is_refused: bool) {
        let id = self.new_id();
        match Socket::watch(client, &self.registry, Token(2 * id)) {
            Ok(_) if is_refused => {}
            Ok(client) => self.connect(id, client, 0, io::Error::other("it has no address")),
            Err(error) => self.timeline.record(format_args!("cannot accept a client: {error}")),
        }
    }

    /// Gives the connection that the event is about, if that may now move.
    pub(super) fn notice(&mut self, event: &Event, lanes: &mut Lanes) -> Option<usize> {
        let (id, is_of_client) = (event.token().0 / 2, event.token().0.is_multiple_of(2));
        let Some(connection) = self.open.get_mut(&id) else {
            self.drain(id, event);
            return None;
        };
        if is_of_client { &mut connection.client } else { &mut connection.server }.notice(event);
        let Some(attempt) = connection.attempt else { return Some(id) };
        match connection.server.has_connected() {
            Ok(false) => None,
            Ok(true) => {
                connection.attempt = None;
                Some(id)
            }
            Err(error) => {
                let (client, _) = self.open.remove(&id)?.into_sockets(lanes);
                self.connect(id, client, attempt + 1, error);
                None
            }
        }
    }

    pub(super) fn advance(&mut self, id: usize, lanes: &mut Lanes) {
        let Some(connection) = self.open.get_mut(&id) else { return };
        if connection.attempt.is_some() {
            return;
        }
        if let Some(wake_at) = connection.wake_at.take() {
            self.timers.remove(&(wake_at, id));
        }
        let progress = connection.advance(lanes, &mut self.buffer);
        if let Progress::Waiting(wake_at) = progress {
            connection.wake_at = wake_at;
            if let Some(wake_at) = wake_at {
                self.timers.insert((wake_at, id));
            }
            return;
        }
        let Some(connection) = self.open.remove(&id) else { return };
        let (client, server) = connection.into_sockets(lanes);
        match progress {
            Progress::ClientLost => self.reset_once_delivered(server),
            Progress::ServerLost => self.reset_once_delivered(client),
            Progress::Abandoned => {}
            _ => [client, server].into_iter().for_each(Socket::close),
        }
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Takes their timers off the list.
    pub(super) fn due_by(&mut self, now: Instant) -> Vec<usize> {
        let later = self.timers.split_off(&(now, usize::MAX));
        mem::replace(&mut self.timers, later).into_iter().map(|(_, id)| id).collect()
    }

    /// For a change of the faults, after which each may be due at another time.
    pub(super) fn reschedule_all(&mut self) {
        let now = Instant::now();
        self.timers = self.open.keys().map(|id| (now, *id)).collect();
        for connection in self.open.values_mut() {
            connection.wake_at = Some(now);
            connection.cancel_bookings();
        }
    }

    pub(super) fn reset_all(&mut self, lanes: &mut Lanes) {
        self.reset_all_once_delivered(lanes);
        self.draining.clear();
    }

    /// The server's ends are reset at once.
    pub(super) fn reset_all_once_delivered(&mut self, lanes: &mut Lanes) {
        for connection in mem::take(&mut self.open).into_values() {
            self.reset_once_delivered(connection.into_sockets(lanes).0);
        }
    }

    fn connect(&mut self, id: usize, client: Socket, first_attempt: usize, mut error: io::Error) {
        for (attempt, address) in self.server_addresses.iter().enumerate().skip(first_attempt) {
            let server = TcpStream::connect(*address);
            match server.and_then(|it| Socket::watch(it, &self.registry, Token(2 * id + 1))) {
                Ok(server) => {
                    self.open.insert(id, Connection::new(client, server, attempt));
                    return;
                }
                Err(latest) => error = latest,
            }
        }
        self.timeline.record(format_args!("cannot reach the server: {error}"));
    }

    fn reset_once_delivered(&mut self, mut socket: Socket) {
        let id = self.new_id();
        socket.report_when_all_is_sent(&self.registry, Token(2 * id));
        self.draining.insert(id, socket);
    }

    fn drain(&mut self, id: usize, event: &Event) {
        let Some(socket) = self.draining.get_mut(&id) else { return };
        socket.notice(event);
        let has_discarded = socket.discard(&mut self.buffer);
        if socket.is_writable || socket.is_past_grace {
            self.draining.remove(&id);
        } else if has_discarded {
            // That gives another event, if there is more to read.
            socket.report_when_all_is_sent(&self.registry, event.token());
        }
    }

    fn new_id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }
}
