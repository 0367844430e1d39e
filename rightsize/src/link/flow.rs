//! One direction of one connection: what has been read from one socket, on its way to the other.

use std::collections::VecDeque;
use std::time::Instant;

use super::lane::{Booking, Lane};
use super::socket::{Received, Socket};

/// The reads that it gets before the others have their turn.
const TURN: usize = 16;

#[derive(Default)]
pub(super) struct Flow {
    queue: VecDeque<Segment>,
    /// The memory that the queue takes.
    queued: usize,
    booking: Option<Booking>,
    /// When its end was read. That follows the queue.
    ended_at: Option<Instant>,
    is_done: bool,
}

struct Segment {
    /// Its delay counts from here, so a new latency applies to it too.
    read_at: Instant,
    bytes: Box<[u8]>,
    written: usize,
}

impl Segment {
    fn memory(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }
}

impl Flow {
    /// Nothing more will pass.
    pub(super) fn is_done(&self) -> bool {
        self.is_done
    }

    /// Moves what may move now. Gives the time at which to call it again, unless that is at an event.
    pub(super) fn advance(
        &mut self,
        from: &mut Socket,
        to: &mut Socket,
        lane: &mut Lane,
        buffer: &mut [u8],
    ) -> Option<Instant> {
        let mut reads = 0;
        while !self.is_done {
            let wake_at = self.deliver(to, lane);
            if to.has_failed() {
                self.abandon(lane);
            } else if lane.allowance == Some(0) {
                // The link is cut next, and not even a close may come before that.
                return None;
            } else if let Some(ended_at) = self.ended_at {
                return if self.queue.is_empty() {
                    self.end(from, to, ended_at + lane.delay)
                } else {
                    wake_at
                };
            } else if !(from.is_readable && to.is_writable && lane.has_room_beside(self.queued)) {
                return wake_at;
            } else if reads == TURN {
                return Some(Instant::now());
            } else {
                self.receive(from, lane, buffer);
                reads += 1;
            }
        }
        (to.has_failed() && from.discard(buffer)).then(Instant::now)
    }

    pub(super) fn cancel_booking(&mut self) {
        self.booking = None;
    }

    pub(super) fn abandon(&mut self, lane: &mut Lane) {
        lane.queued -= self.queued;
        *self = Self { is_done: true, ..Self::default() };
    }

    fn receive(&mut self, from: &mut Socket, lane: &mut Lane, buffer: &mut [u8]) {
        match from.read(buffer) {
            Received::Bytes(length) => {
                let bytes = buffer[..length].into();
                let segment = Segment { read_at: Instant::now(), bytes, written: 0 };
                self.queued += segment.memory();
                lane.queued += segment.memory();
                self.queue.push_back(segment);
            }
            Received::End => self.ended_at = Some(Instant::now()),
            Received::Nothing => {}
        }
    }

    /// Writes what is due, and gives the time at which more will be.
    fn deliver(&mut self, to: &mut Socket, lane: &mut Lane) -> Option<Instant> {
        while let Some(segment) = self.queue.front_mut() {
            if !to.is_writable || lane.allowance == Some(0) {
                return None;
            }
            let (due, now) = (segment.read_at + lane.delay, Instant::now());
            if due > now {
                return Some(due);
            }
            let rest = &segment.bytes[segment.written..];
            let booking = self.booking.take().or_else(|| lane.book(rest.len(), due, now))?;
            if booking.from > now {
                self.booking = Some(booking);
                return Some(booking.from);
            }
            let length = lane.allowance.unwrap_or(u64::MAX).min(booking.bytes as u64);
            let written = to.write(&rest[..length as usize]);
            if let Some(allowance) = &mut lane.allowance {
                *allowance -= written as u64;
            }
            segment.written += written;
            if segment.written == segment.bytes.len() {
                self.queued -= segment.memory();
                lane.queued -= segment.memory();
                self.queue.pop_front();
            }
        }
        None
    }

    /// Passes a close on. A reset is for the connection to pass on, since it ends both flows.
    fn end(&mut self, from: &Socket, to: &Socket, due: Instant) -> Option<Instant> {
        if due > Instant::now() {
            return Some(due);
        }
        if !from.was_reset() {
            to.half_close();
        }
        self.is_done = true;
        None
    }
}
