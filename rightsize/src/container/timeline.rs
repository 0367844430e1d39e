//! What a user's own resource adds to a failed test's output.

use std::fmt::{self, Debug, Display};
use std::sync::Arc;
use std::thread;

use super::Scope;
use crate::host::Events;

/// A list of events that a test prints, with their times, if it fails.
///
/// It belongs to the fixture or the [`#[rightsize::test]`](macro@crate::test) that makes it. One that
/// is made anywhere else is printed if a panic drops its last clone. The last 100 events are kept.
///
/// ```
/// let timeline = rightsize::Timeline::new("mail server");
/// timeline.record("refused a message for ada@example.com");
/// assert!(timeline.to_string().ends_with("refused a message for ada@example.com"));
/// ```
#[derive(Clone)]
pub struct Timeline(Arc<PrintOnPanic>);

struct PrintOnPanic {
    events: Arc<Events>,
    /// If it has a scope, the report on that includes it.
    has_scope: bool,
}

impl Timeline {
    /// Begins one under this heading, to which the fixture's name is added.
    pub fn new(subject: impl Display) -> Self {
        let scope = Scope::current();
        let fixture = scope.as_ref().and_then(|scope| scope.label());
        let fixture = fixture.map(|label| format!(" (`{label}`)")).unwrap_or_default();
        let events = Arc::new(Events::new(format!("{subject}{fixture}")));
        if let Some(scope) = &scope {
            scope.add_events(Arc::clone(&events));
        }
        Self(Arc::new(PrintOnPanic { events, has_scope: scope.is_some() }))
    }

    /// Adds an event that happens now. One that repeats the last is only counted.
    pub fn record(&self, event: impl Display) {
        self.0.events.record(event.to_string());
    }
}

impl Drop for PrintOnPanic {
    fn drop(&mut self) {
        if thread::panicking() && !self.has_scope {
            eprintln!("\n{}", self.events);
        }
    }
}

impl Display for Timeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0.events, formatter)
    }
}

impl Debug for Timeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Timeline").finish_non_exhaustive()
    }
}
