//! A normal exit removes what is left before the process is gone, statics included.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{process, thread};

use tokio::sync::watch;
use tokio::time::timeout;

use super::reap::{Absent, Remover};
use super::{CLEANUP, Ledger, startup, timings};
use crate::context::context;
use crate::host::{lock, runtime, scale_timeout};

/// After this the keeper takes over.
const REMOVAL_LIMIT: Duration = Duration::from_secs(20);

const DELAY_LIMIT: Duration = Duration::from_secs(5);

/// What is to be done at exit.
#[derive(Default)]
pub(super) struct ExitHook {
    installed_in_process: OnceLock<u32>,
    tasks: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    /// Each [`ExitDelay`] holds a receiver.
    delays: watch::Sender<()>,
}

/// While it exists, a normal exit of this process waits, for at most 5 seconds.
///
/// It is for a [module](crate::Module)'s background work on a server that outlives the process,
/// such as dropping a database.
#[derive(Debug)]
#[must_use = "the exit is delayed only until this is dropped"]
pub struct ExitDelay {
    _receiver: watch::Receiver<()>,
}

impl ExitDelay {
    /// Begins the delay.
    pub fn begin() -> Self {
        CLEANUP.exit.install();
        CLEANUP.exit.delay()
    }
}

/// Runs `task` at exit, before those added earlier.
pub(crate) fn at_exit(task: impl FnOnce() + Send + 'static) {
    CLEANUP.exit.install();
    CLEANUP.exit.add_task(task);
}

impl ExitHook {
    pub(super) fn install(&self) {
        self.installed_in_process.get_or_init(|| {
            startup::call_at_exit(on_exit);
            process::id()
        });
    }

    fn add_task(&self, task: impl FnOnce() + Send + 'static) {
        lock(&self.tasks).push(Box::new(task));
    }

    fn run_tasks(&self) {
        // The lock is released before each task, which may add another.
        while let Some(task) = { lock(&self.tasks).pop() } {
            task();
        }
    }

    fn delay(&self) -> ExitDelay {
        ExitDelay { _receiver: self.delays.subscribe() }
    }
}

extern "C" fn on_exit() {
    // A forked child inherits the hook, but owns nothing.
    if CLEANUP.exit.installed_in_process.get() == Some(&process::id()) {
        // The exiting thread has lost its thread-locals.
        let _ = thread::Builder::new().spawn(clean_up).map(thread::JoinHandle::join);
    }
}

fn clean_up() {
    CLEANUP.exit.run_tasks();
    runtime::block_until_done(async {
        timeout(scale_timeout(DELAY_LIMIT), CLEANUP.exit.delays.closed()).await
    });
    if let Some(connection) = context().existing_connection() {
        runtime::block_until_done(async {
            let remover = Remover::Backend(Arc::clone(&connection.backend));
            let reap = async { _ = remover.reap(&[Ledger::of_process()], Absent::Pending).await };
            let _ = timeout(scale_timeout(REMOVAL_LIMIT), CLEANUP.deferred.finish(reap)).await;
        });
    }
    timings::report_process();
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_latest_task_runs_first() {
        let (hook, (sender, order)) = (ExitHook::default(), mpsc::channel());
        for number in 1..=3 {
            let sender = sender.clone();
            hook.add_task(move || sender.send(number).unwrap());
        }
        hook.run_tasks();
        assert_eq!(order.try_iter().collect::<Vec<_>>(), [3, 2, 1]);
    }

    #[test]
    fn the_exit_waits_until_the_last_delay_is_dropped() {
        let hook = ExitHook::default();
        let may_exit = || hook.delays.closed().now_or_never().is_some();
        assert!(may_exit());
        let (first, second) = (hook.delay(), hook.delay());
        drop(first);
        assert!(!may_exit());
        drop(second);
        assert!(may_exit());
    }
}
