//! Word of long work. It goes past the test harness's capture, or the test would look hung.

use std::io::{self, Write};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const FIRST_REPORT: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(2);

/// Tells the user something.
pub fn say(message: &str) {
    let _ = io::stderr().write_all(format!("rightsize: {message}\n").as_bytes());
}

/// Reports on one piece of work.
#[derive(Debug)]
pub struct Progress<'a> {
    doing: &'a str,
    subject: &'a str,
    began: Instant,
    status: Mutex<String>,
    has_spoken: AtomicBool,
}

impl<'a> Progress<'a> {
    /// Says at once that the work has begun.
    pub fn begin(doing: &'a str, subject: &'a str, status: &str) -> Self {
        say(&format!("{doing} {subject}"));
        Self { has_spoken: true.into(), ..Self::if_slow(doing, subject, status) }
    }

    /// Says nothing of work that ends within a second.
    pub fn if_slow(doing: &'a str, subject: &'a str, status: &str) -> Self {
        let (began, status) = (Instant::now(), Mutex::new(status.to_owned()));
        Self { doing, subject, began, status, has_spoken: false.into() }
    }

    /// Sets what the next report says.
    pub fn update(&self, status: &str) {
        status.clone_into(&mut self.status());
    }

    /// Reports this now.
    pub fn report(&self, status: &str) {
        self.has_spoken.store(true, Relaxed);
        say(&format!("{} {}: {status}", self.doing, self.subject));
    }

    /// Reports by the clock and not by the backend's events, so that stalled work shows as such.
    pub async fn report_during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let pause = if self.has_spoken.load(Relaxed) { INTERVAL } else { FIRST_REPORT };
            match tokio::time::timeout(pause, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) => self.report(&self.status()),
            }
        }
    }

    /// Says that the work is done, if it has been spoken of.
    pub fn end(&self, done: &str) {
        if self.has_spoken.load(Relaxed) {
            say(&format!("{done} {} in {:.1?}", self.subject, self.began.elapsed()));
        }
    }

    fn status(&self) -> MutexGuard<'_, String> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
