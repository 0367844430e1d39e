//! How a relay waits for its next event.
//!
//! To wake a sleeping thread costs about as much as to pass a message on, and a reply often comes
//! within microseconds. So while the machine has a core to spare, the relay stays awake that long.

use std::time::{Duration, Instant};
use std::{io, thread};

use mio::{Events, Poll};

const STAY_AWAKE: Duration = Duration::from_micros(50);

/// A yield that lasts this long has given a busy thread a whole turn, and has delayed a message.
const LOST_TURN: Duration = Duration::from_millis(1);

/// For so long after that, it sleeps at once.
const BACK_OFF: Duration = Duration::from_millis(250);

pub(super) struct Waiter {
    poll: Poll,
    backs_off_until: Instant,
}

impl Waiter {
    pub(super) fn new(poll: Poll) -> Self {
        Self { poll, backs_off_until: Instant::now() }
    }

    /// Returns at an event, or when the timer is due.
    pub(super) fn wait(&mut self, events: &mut Events, timer: Option<Instant>) -> io::Result<()> {
        let began = Instant::now();
        if timer.is_none() && began >= self.backs_off_until {
            while began.elapsed() < STAY_AWAKE {
                thread::yield_now();
                if began.elapsed() >= LOST_TURN {
                    self.backs_off_until = Instant::now() + BACK_OFF;
                }
                self.poll.poll(events, Some(Duration::ZERO))?;
                if !events.is_empty() {
                    return Ok(());
                }
            }
        }
        self.poll.poll(events, timer.map(|at| at.saturating_duration_since(began)))
    }
}
