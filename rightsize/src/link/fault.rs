//! What a test can do to a link.

use std::fmt::{self, Display};
use std::time::Duration;

#[derive(Clone, Copy)]
pub(super) enum Fault {
    Latency(Duration),
    Bandwidth(u64),
    Hold,
    Cut,
    CutAfter(u64),
    /// Ends all the others.
    Heal,
}

/// As a failed test's output has it.
impl Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latency(latency) => write!(formatter, "latency set to {latency:?}"),
            Self::Bandwidth(bytes) => write!(formatter, "bandwidth set to {bytes} B/s"),
            Self::Hold => write!(formatter, "hold: nothing passes"),
            Self::Cut => write!(formatter, "cut"),
            Self::CutAfter(bytes) => write!(formatter, "set to cut after another {bytes} B"),
            Self::Heal => write!(formatter, "healed"),
        }
    }
}
