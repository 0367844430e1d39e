//! What a failed test shows of a container.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rightsize_backends::State;

use super::forks::ForkTail;
use super::{ForkRecord, Instance};
use crate::error::last_lines;
use crate::host::lock;

/// How far back a fork's lines are looked for, among those of all tests that share its server.
const LINES_SEARCHED: usize = 100_000;

/// A container that a test's body has started is gone before the test's result is known. So its
/// report is taken just before it is removed.
#[derive(Default)]
pub(super) struct FinalReport {
    is_requested: AtomicBool,
    text: Mutex<Option<String>>,
}

impl FinalReport {
    pub(super) fn request(&self) {
        self.is_requested.store(true, Relaxed);
    }
}

impl Instance {
    pub(super) async fn take_final_report(self: &Arc<Self>) {
        if self.final_report.is_requested.load(Relaxed) && !self.is_stopped() {
            let report = self.report().await;
            *lock(&self.final_report.text) = report;
        }
    }

    pub(crate) async fn report(self: &Arc<Self>) -> Option<String> {
        self.report_on(&[]).await
    }

    /// If it has any of `forks`, the lines about its other forks are left out.
    pub(super) async fn report_on(self: &Arc<Self>, forks: &[Arc<ForkRecord>]) -> Option<String> {
        if self.is_stopped() {
            return lock(&self.final_report.text).clone();
        }
        let tail = async {
            let Some(tail) = ForkTail::of(self, forks) else { return self.tail().await };
            Ok(self.fold_last_lines(LINES_SEARCHED, tail, ForkTail::push).await?.into_lines())
        };
        let (state, tail) = tokio::join!(self.state(), tail);
        let state = match state {
            Ok(Some(State::Exited(exit))) => format!("has exited with code {}", exit.code),
            Ok(Some(State::Paused)) => "is paused".to_owned(),
            Ok(Some(_)) => "is running".to_owned(),
            Ok(None) => "has been removed".to_owned(),
            Err(_) => "cannot be inspected".to_owned(),
        };
        let output = tail.map(|lines| last_lines(&lines)).unwrap_or_default();
        Some(format!("container `{}` ({}) {state}{output}", self.label(), self.image))
    }
}
