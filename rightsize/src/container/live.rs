//! `RIGHTSIZE_LOGS=live`: each line of output as it is written, under its fixture's name.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use rightsize_backends::{Failure, LogRange};

use super::Instance;
use super::lines::{LineReader, text};
use super::logs::ask_for_report;
use crate::cleanup;
use crate::host::runtime::{self, AbortOnDrop};
use crate::host::{lock, settings};

#[derive(Default)]
pub(super) struct LiveOutput {
    /// How much of each stream has been printed. Whoever prints holds the lock.
    printed: tokio::sync::Mutex<[u64; 2]>,
    follower: Mutex<Option<AbortOnDrop>>,
}

impl Instance {
    /// For a workload that has just started, or started again.
    pub(crate) fn print_output_live(self: &Arc<Self>) {
        if !settings().live_logs {
            return;
        }
        let instance = Arc::clone(self);
        let follower = runtime::spawn(async move { instance.print_output(LogRange::Follow).await });
        let earlier =
            lock(&self.live_output.follower).replace(AbortOnDrop(follower.abort_handle()));
        if earlier.is_none() {
            let instance = Arc::clone(self);
            cleanup::at_exit(move || {
                runtime::block_until_done(async move { instance.print_rest_of_output().await });
            });
        }
    }

    /// For a container that another process has started, and whose output so far is that one's.
    pub(crate) async fn print_later_output_live(self: &Arc<Self>) {
        if settings().live_logs
            && let Ok(lengths) = self.output_lengths().await
        {
            *self.live_output.printed.lock().await = lengths;
            self.print_output_live();
        }
    }

    /// Prints what the follower has yet to get to. Runs on the I/O runtime.
    pub(super) async fn print_rest_of_output(self: &Arc<Self>) {
        if lock(&self.live_output.follower).take().is_some() {
            let instance = Arc::clone(self);
            let _ = ask_for_report(async move { instance.print_output(LogRange::All).await }).await;
        }
    }

    async fn print_output(&self, range: LogRange) -> Result<(), Failure> {
        let (mut printed, label) = (self.live_output.printed.lock().await, self.label());
        let mut lines = LineReader::skipping(self.output(range).await?, *printed);
        while let Some(line) = lines.next().await? {
            // Past the harness's capture, and in one piece among the lines of other containers.
            io::stderr().write_all(format!("{label} | {}\n", text(&line)).as_bytes())?;
            *printed = lines.position;
        }
        Ok(())
    }
}
