//! The limits of this machine that a container has run into, for the hint of a failed wait.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone, Default)]
pub(super) struct Obstacles(Arc<Mutex<BTreeSet<String>>>);

impl Obstacles {
    pub(super) fn note(&self, obstacle: String) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(obstacle);
    }

    pub(super) fn note_no_way_out(&self, reason: &str) {
        self.note(format!("the container cannot make outgoing connections: {reason}"));
    }

    pub(super) fn describe(&self) -> Option<String> {
        let noted = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        noted.iter().cloned().reduce(|one, other| format!("{one}; {other}"))
    }
}
