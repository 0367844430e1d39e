//! Word of long work. It goes past the test harness's capture, or the test would look hung.

use std::pin::pin;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::host::{lock, say};

const INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Progress<'a> {
    doing: &'a str,
    subject: &'a str,
    began: Instant,
    status: Mutex<String>,
}

impl<'a> Progress<'a> {
    pub(super) fn begin(doing: &'a str, subject: &'a str, status: &str) -> Self {
        say(&format!("{doing} {subject}"));
        Self { doing, subject, began: Instant::now(), status: Mutex::new(status.to_owned()) }
    }

    pub(super) fn update(&self, status: &str) {
        status.clone_into(&mut lock(&self.status));
    }

    pub(super) fn report(&self, status: &str) {
        say(&format!("{} {}: {status}", self.doing, self.subject));
    }

    /// By the clock and not by the backend's events, so that stalled work shows as such.
    pub(super) async fn report_during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            match tokio::time::timeout(INTERVAL, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) => self.report(&lock(&self.status)),
            }
        }
    }

    pub(super) fn end(&self, done: &str) {
        say(&format!("{done} {} in {:.1?}", self.subject, self.began.elapsed()));
    }
}
