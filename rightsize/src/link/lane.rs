//! One direction of a link, which all its connections share.

use std::time::{Duration, Instant};

/// As much as is read at once. Each connection may always have this much under way.
pub(super) const CHUNK: usize = 64 << 10;

/// As much as latency may keep under way in one lane.
const CAPACITY: usize = 64 << 20;

/// The precision of the relay's timer.
const TICK: Duration = Duration::from_millis(1);

/// A relay that has been kept from running for up to this long makes up for the lost bandwidth.
const CATCH_UP: Duration = Duration::from_millis(50);

/// As good as for ever, and safe to add to an `Instant`.
const LONGEST_DELAY: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(super) struct Lanes {
    pub(super) to_server: Lane,
    pub(super) to_client: Lane,
}

pub(super) struct Lane {
    pub(super) delay: Duration,
    bytes_per_second: Option<u64>,
    /// When its bandwidth will have carried all that has been booked.
    free_at: Instant,
    /// How many more bytes may pass before the link is cut.
    pub(super) allowance: Option<u64>,
    /// The memory that its connections' queues take.
    pub(super) queued: usize,
}

/// A share of the bandwidth. They are given out in turn, so that no connection starves.
#[derive(Clone, Copy)]
pub(super) struct Booking {
    pub(super) bytes: usize,
    pub(super) from: Instant,
}

impl Lanes {
    pub(super) fn new() -> Self {
        Self { to_server: Lane::new(), to_client: Lane::new() }
    }

    pub(super) fn set_latency(&mut self, latency: Duration) {
        let latency = latency.min(LONGEST_DELAY);
        // The timer rounds up to a tick. With whole ticks one way, it does so only once.
        self.to_server.delay = Duration::from_millis(latency.as_millis() as u64 / 2);
        self.to_client.delay = latency - self.to_server.delay;
    }

    pub(super) fn set_bandwidth(&mut self, bytes_per_second: Option<u64>) {
        self.to_server.bytes_per_second = bytes_per_second;
        self.to_client.bytes_per_second = bytes_per_second;
    }

    /// Its connections must forget theirs.
    pub(super) fn cancel_bookings(&mut self) {
        self.to_server.free_at = Instant::now();
        self.to_client.free_at = Instant::now();
    }
}

impl Lane {
    fn new() -> Self {
        Self {
            delay: Duration::ZERO,
            bytes_per_second: None,
            free_at: Instant::now(),
            allowance: None,
            queued: 0,
        }
    }

    /// Whether a connection whose queue takes this much should read more. If not, its sender soon blocks.
    pub(super) fn has_room_beside(&self, queued: usize) -> bool {
        let window = match self.bytes_per_second {
            Some(rate) => bytes_in(self.delay + CATCH_UP, rate).min(CAPACITY),
            None if self.delay.is_zero() => 0,
            None => CAPACITY,
        };
        queued < CHUNK || self.queued < window
    }

    /// Books some or all of the bytes that have been waiting since `due`. `None` if none will ever pass.
    pub(super) fn book(&mut self, waiting: usize, due: Instant, now: Instant) -> Option<Booking> {
        let Some(rate) = self.bytes_per_second else {
            return Some(Booking { bytes: waiting, from: due });
        };
        if rate == 0 {
            return None;
        }
        let bytes = bytes_in(2 * TICK, rate).clamp(1, waiting);
        let earliest = now.checked_sub(CATCH_UP).map_or(due, |earliest| earliest.max(due));
        let start = self.free_at.max(earliest);
        self.free_at = start + Duration::from_secs_f64(bytes as f64 / rate as f64);
        // A tick early, or else the timer would add one to each small message.
        Some(Booking { bytes, from: start.max(self.free_at - TICK) })
    }
}

fn bytes_in(time: Duration, bytes_per_second: u64) -> usize {
    (time.as_secs_f64() * bytes_per_second as f64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_delays_add_up_to_the_latency() {
        let mut lanes = Lanes::new();
        for micros in [0, 1, 999, 1_000, 2_020, 25_000, 100_000] {
            lanes.set_latency(Duration::from_micros(micros));
            assert_eq!((lanes.to_server.delay + lanes.to_client.delay).as_micros(), micros.into());
        }
        lanes.set_latency(Duration::MAX);
        assert!(Instant::now().checked_add(lanes.to_client.delay).is_some());
    }

    #[test]
    fn bookings_keep_to_the_bandwidth_however_late_the_relay_wakes() {
        let mut random = fastrand::Rng::with_seed(1);
        for rate in [10, 1_000, 1 << 20, 1 << 30] {
            let mut lane = Lane { bytes_per_second: Some(rate), ..Lane::new() };
            let due = lane.free_at;
            let (mut now, mut left) = (due, 2 * rate as usize);
            while left > 0 {
                let booking = lane.book(left.min(random.usize(1..=CHUNK)), due, now).unwrap();
                if booking.from > now {
                    now = booking.from + Duration::from_millis(random.u64(..40));
                }
                left -= booking.bytes;
            }
            assert!((1_998..2_041).contains(&(now - due).as_millis()), "{rate}: {:?}", now - due);
        }
    }

    #[test]
    fn an_idle_lane_saves_no_bandwidth_up() {
        let mut lane = Lane { bytes_per_second: Some(10), ..Lane::new() };
        let later = lane.free_at + Duration::from_secs(60);
        let booking = lane.book(100, later, later).unwrap();
        assert_eq!((booking.bytes, (booking.from - later).as_millis()), (1, 99));
    }
}
