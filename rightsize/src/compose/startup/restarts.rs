//! How often a service that exits before it is ready is run again.
//!
//! Docker would go on for ever. Such a service mostly waits for another, so we go on while others are still
//! coming up, and a few times more.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::probe::Probe;
use crate::compose::translate::Restart;

const RESTARTS_ONCE_ALONE: u32 = 6;

/// How many services are coming up, and have not exited so far.
pub(super) type FirstAttempts = Arc<AtomicU32>;

pub(super) struct Restarts {
    policy: Restart,
    probe: Probe,
    first_attempts: FirstAttempts,
    is_first_attempt: AtomicBool,
    /// Those that count against the limit.
    counted: AtomicU32,
}

impl Restarts {
    /// For a service that is about to make its first attempt.
    pub(super) fn new(policy: Restart, first_attempts: &FirstAttempts, probe: &Probe) -> Self {
        first_attempts.fetch_add(1, Relaxed);
        let (probe, first_attempts) = (probe.clone(), Arc::clone(first_attempts));
        Self { policy, probe, first_attempts, is_first_attempt: true.into(), counted: 0.into() }
    }

    pub(super) fn end_first_attempt(&self) {
        if self.is_first_attempt.swap(false, Relaxed) {
            self.first_attempts.fetch_sub(1, Relaxed);
        }
    }

    pub(super) fn allows_another(&self) -> bool {
        self.end_first_attempt();
        self.probe.begin_again();
        match self.policy {
            Restart::AtMost(limit) => self.counted.fetch_add(1, Relaxed) < limit,
            Restart::Unlimited if self.first_attempts.load(Relaxed) > 0 => true,
            Restart::Unlimited => self.counted.fetch_add(1, Relaxed) < RESTARTS_ONCE_ALONE,
        }
    }
}
