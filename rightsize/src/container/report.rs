//! What a failed test shows of a container.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::FutureExt;
use rightsize_backends::State;
use tokio::sync::Mutex;

use super::logs::ask_for_report;
use super::report_lines::ReportLines;
use super::{ForkRecord, Instance, Owner};
use crate::error::last_lines;
use crate::host::settings;

/// A container that a test's body has started is gone before the test's result is known. So its
/// report is taken just before it is removed.
#[derive(Default)]
pub(super) struct FinalReport {
    is_requested: AtomicBool,
    pub(super) text: Mutex<Option<String>>,
}

impl FinalReport {
    pub(super) fn request(&self) {
        self.is_requested.store(true, Relaxed);
    }
}

impl Instance {
    /// At the end of its use: prints the rest of its live output, and gives the final report if one is
    /// requested. Runs on the I/O runtime.
    pub(super) async fn read_last_output(self: &Arc<Self>) -> Option<String> {
        let is_requested = self.final_report.is_requested.load(Relaxed);
        if !is_requested && !settings().live_logs {
            return None;
        }
        // Before the backend kills the workload.
        let state = if is_requested { Some(self.state_in_words().await) } else { None };
        if let Owner::Handles = self.ownership.owner() {
            let instance = Arc::clone(self);
            let completion =
                async move { instance.backend().complete_logs(&instance.spec.name).await };
            let _ = ask_for_report(completion.map(Ok)).await;
        }
        self.print_rest_of_output().await;
        Some(self.report_with(&state?, &[]).await)
    }

    pub(crate) async fn report(self: &Arc<Self>) -> Option<String> {
        self.report_on(&[]).await
    }

    /// If it has any of `forks`, the lines about its other forks are left out.
    pub(super) async fn report_on(self: &Arc<Self>, forks: &[Arc<ForkRecord>]) -> Option<String> {
        if self.is_stopped() {
            return self.final_report.text.lock().await.clone();
        }
        // The state comes first, since the output of a workload that has exited is complete.
        let state = self.state_in_words().await;
        Some(self.report_with(&state, forks).await)
    }

    async fn report_with(self: &Arc<Self>, state: &str, forks: &[Arc<ForkRecord>]) -> String {
        let lines = ReportLines::of(self, forks);
        let lines = self.fold_last_lines(lines.lines_needed(), lines, ReportLines::push).await;
        let output = lines.map(|lines| last_lines(&lines.into_lines())).unwrap_or_default();
        format!("{} {state}{output}", self.description())
    }

    async fn state_in_words(self: &Arc<Self>) -> String {
        let instance = Arc::clone(self);
        let state = async move { instance.backend().state(&instance.spec.name).await };
        match ask_for_report(state).await {
            Ok(Some(State::Exited(exit))) => format!("has exited with code {}", exit.code),
            Ok(Some(State::Paused)) => "is paused".to_owned(),
            Ok(Some(_)) => "is running".to_owned(),
            Ok(None) => "has been removed".to_owned(),
            Err(_) => "cannot be inspected".to_owned(),
        }
    }
}
