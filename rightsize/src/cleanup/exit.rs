//! A normal exit removes what is left before the process is gone, statics included.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{process, thread};

use super::reap::{Absent, Remover};
use super::{Ledger, startup};
use crate::connection::Connection;
use crate::engine::{self, lock};
use crate::timings;

/// After this the keeper takes over.
const EXIT_LIMIT: Duration = Duration::from_secs(20);

static HOOKED_PROCESS: OnceLock<u32> = OnceLock::new();
static TASKS: Mutex<Vec<Box<dyn FnOnce() + Send>>> = Mutex::new(Vec::new());

/// Runs `task` at exit, before those added earlier.
pub(crate) fn at_exit(task: impl FnOnce() + Send + 'static) {
    hook_exit();
    lock(&TASKS).push(Box::new(task));
}

pub(crate) fn hook_exit() {
    HOOKED_PROCESS.get_or_init(|| {
        startup::call_at_exit(on_exit);
        process::id()
    });
}

extern "C" fn on_exit() {
    // A forked child inherits the hook, but owns nothing.
    if HOOKED_PROCESS.get() == Some(&process::id()) {
        // The exiting thread has lost its thread-locals.
        let _ = thread::Builder::new().spawn(clean_up).map(thread::JoinHandle::join);
    }
}

fn clean_up() {
    while let Some(task) = { lock(&TASKS).pop() } {
        task();
    }
    if let Some(connection) = Connection::existing() {
        engine::block(async {
            let remover = Remover::Backend(Arc::clone(&connection.backend));
            let ledgers = [Ledger::of_process()];
            let _ = tokio::time::timeout(EXIT_LIMIT, remover.reap(&ledgers, Absent::Pending)).await;
        });
    }
    timings::report_process();
}
