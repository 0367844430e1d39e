//! A link's event loop. It owns the sockets and the faults, and takes orders between events.
//!
//! It is written on `mio` and has a thread to itself. So no test's clock or blocked runtime
//! stops it, and a small message costs one wait, one read and one write, in a debug build too.

mod connections;
mod thread;
mod waiter;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token, Waker};

use self::connections::Connections;
pub(super) use self::thread::{RelayThread, look_up};
use self::waiter::Waiter;
use super::connection::earlier;
use super::entrance::{Entrance, make_room_for_connections};
use super::fault::Fault;
use super::lane::Lanes;
use crate::Timeline;

// Connections count their tokens up from 0.
const ORDERS: Token = Token(usize::MAX - 1);
const ENTRANCE: Token = Token(usize::MAX - 2);

/// Accepting fails for want of descriptors, and no event tells when one is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

enum Order {
    Apply { fault: Fault, done: Sender<()> },
    Stop,
}

struct Relay {
    waiter: Waiter,
    entrance: Entrance,
    /// Set while clients may be waiting there.
    accept_at: Option<Instant>,
    connections: Connections,
    lanes: Lanes,
    is_held: bool,
    is_cut: bool,
    timeline: Timeline,
}

impl Relay {
    fn open(server: Vec<SocketAddr>, timeline: Timeline) -> io::Result<(Self, Waker)> {
        make_room_for_connections();
        let poll = Poll::new()?;
        let waker = Waker::new(poll.registry(), ORDERS)?;
        let entrance = Entrance::open(poll.registry(), ENTRANCE)?;
        let connections = Connections::new(poll.registry().try_clone()?, server, timeline.clone());
        timeline.record(format_args!("listening on port {}", entrance.port));
        let relay = Self {
            waiter: Waiter::new(poll),
            entrance,
            accept_at: None,
            connections,
            lanes: Lanes::new(),
            is_held: false,
            is_cut: false,
            timeline,
        };
        Ok((relay, waker))
    }

    fn run(mut self, orders: &Receiver<Order>) {
        let mut events = Events::with_capacity(256);
        loop {
            match self.waiter.wait(&mut events, self.next_timer()) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return self.timeline.record(format_args!("failed: {error}")),
                Ok(()) => {}
            }
            for event in &events {
                match event.token() {
                    ORDERS => {
                        for order in orders.try_iter() {
                            let Order::Apply { fault, done } = order else {
                                return self.timeline.record("closed");
                            };
                            self.apply(fault);
                            let _ = done.send(());
                        }
                    }
                    ENTRANCE => self.accept_at = Some(Instant::now()),
                    _ => {
                        if let Some(id) = self.connections.notice(event, &mut self.lanes) {
                            self.advance(id);
                        }
                    }
                }
            }
            if self.next_timer().is_some() {
                self.run_timers();
            }
        }
    }

    /// While it is held, its timers wait too.
    fn next_timer(&self) -> Option<Instant> {
        let next = earlier(self.accept_at, self.connections.next_timer());
        if self.is_held && !self.is_cut { None } else { next }
    }

    fn run_timers(&mut self) {
        let now = Instant::now();
        if self.accept_at.is_some_and(|at| at <= now) {
            self.accept();
        }
        for id in self.connections.due_by(now) {
            self.advance(id);
        }
    }

    fn accept(&mut self) {
        self.accept_at = match self.entrance.accept() {
            Ok(Some(client)) => {
                self.connections.open(client, self.is_cut);
                Some(Instant::now())
            }
            Ok(None) => None,
            Err(error) => {
                self.timeline.record(format_args!("cannot accept a client: {error}"));
                Some(Instant::now() + ACCEPT_PAUSE)
            }
        };
    }

    fn advance(&mut self, id: usize) {
        if !self.is_held {
            self.connections.advance(id, &mut self.lanes);
            self.cut_if_due();
        }
    }

    fn apply(&mut self, fault: Fault) {
        self.timeline.record(fault);
        match fault {
            Fault::Latency(latency) => self.lanes.set_latency(latency),
            Fault::Bandwidth(bytes_per_second) => self.lanes.set_bandwidth(Some(bytes_per_second)),
            Fault::Hold => self.is_held = true,
            Fault::Cut => {
                self.refuse_clients();
                self.connections.reset_all(&mut self.lanes);
            }
            Fault::CutAfter(bytes) => {
                self.lanes.to_client.allowance = Some(bytes);
                self.cut_if_due();
            }
            Fault::Heal => self.heal(),
        }
        self.lanes.cancel_bookings();
        self.connections.reschedule_all();
    }

    fn cut_if_due(&mut self) {
        if self.lanes.to_client.allowance == Some(0) {
            self.timeline.record("cut, since those bytes have passed");
            self.refuse_clients();
            self.connections.reset_all_once_delivered(&mut self.lanes);
        }
    }

    fn refuse_clients(&mut self) {
        self.is_cut = true;
        self.lanes.to_client.allowance = None;
        self.entrance.refuse();
    }

    fn heal(&mut self) {
        if self.is_cut
            && let Err(error) = self.entrance.listen_again()
        {
            self.timeline.record(format_args!("cannot listen again: {error}"));
        }
        self.is_held = false;
        self.is_cut = false;
        self.lanes.to_client.allowance = None;
        self.lanes.set_latency(Duration::ZERO);
        self.lanes.set_bandwidth(None);
    }
}
