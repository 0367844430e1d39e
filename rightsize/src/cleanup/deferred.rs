//! Removals that no test waits for, and that end before the run does.
//!
//! They run in the background, and the exit waits for them. Under nextest that would gain nothing, since a
//! test's end is its process's. There they are left to the keeper, and the last process waits for all.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::{CLEANUP, Kind, Ledger};
use crate::context::{Connection, Run, context};
use crate::host::{self, lock, runtime};

/// With this many under way, a test's end waits, so that containers cannot pile up.
const BACKLOG_LIMIT: u32 = 8;

const WATCH_INTERVAL: Duration = Duration::from_millis(5);

pub(super) struct Deferred {
    backlog: Arc<Semaphore>,
    relay: OnceLock<Option<Relay>>,
}

/// This process's part among those of a nextest run.
struct Relay {
    /// Has a file for each ledger that a process has left to its keeper.
    directory: PathBuf,
    /// Each process that will [finish](Deferred::finish) holds a shared lock on it.
    presence: File,
    /// Never run. Each keeps its container on its network, which the keeper removes after it.
    left: Mutex<HashMap<String, BoxFuture<'static, ()>>>,
}

/// Lets the run's other processes know that this one will be there after them.
pub(crate) fn expect_deferrals(connection: &Connection) {
    CLEANUP.deferred.relay.get_or_init(|| Relay::join(connection));
}

/// Has a container removed soon, by `removal` or by the keeper.
pub(crate) async fn defer(container: String, removal: impl Future<Output = ()> + Send + 'static) {
    let Deferred { backlog, relay } = &CLEANUP.deferred;
    if let Some(Some(relay)) = relay.get() {
        lock(&relay.left).insert(container, removal.boxed());
        return;
    }
    let place = Arc::clone(backlog).acquire_owned().await;
    runtime::spawn(removal.map(move |()| drop(place)));
}

impl Deferred {
    /// At exit. `reap` removes what this process's ledger lists.
    pub(super) async fn finish(&self, reap: impl Future<Output = ()>) {
        let _idle = self.backlog.acquire_many(BACKLOG_LIMIT).await;
        let Some(Some(relay)) = self.relay.get() else { return reap.await };
        // In this order, so that whoever finds itself the last sees what all others have left.
        let has_left = relay.leave_to_keeper();
        if relay.is_last() {
            reap.await;
            while relay.unfinished() > 0 {
                sleep(WATCH_INTERVAL).await;
            }
        } else if !has_left {
            reap.await;
        }
    }
}

impl Relay {
    fn join(connection: &Connection) -> Option<Self> {
        context().runner().filter(|runner| runner.name == "cargo-nextest")?;
        let run = Run::current(connection)?;
        Ledger::of_run(&run).open(connection).ok()?;
        let directory = run.directory().join("left");
        host::create_private(&directory).ok()?;
        let presence = File::create(run.directory().join("present")).ok()?;
        presence.lock_shared().ok()?;
        Some(Self { directory, presence, left: Mutex::default() })
    }

    /// Only if no later test could tell of any container that this process still has.
    fn leave_to_keeper(&self) -> bool {
        let (ledger, left) = (Ledger::of_process(), lock(&self.left));
        !left.is_empty()
            && ledger.names(Kind::Container).iter().all(|name| left.contains_key(name))
            && self.unfinished() < BACKLOG_LIMIT as usize
            && File::create(self.directory.join(ledger.id)).is_ok()
    }

    fn is_last(&self) -> bool {
        let is_last = self.presence.unlock().is_ok() && self.presence.try_lock().is_ok();
        let _ = self.presence.unlock();
        is_last
    }

    /// How many of the ledgers that were left still list something. It forgets the others.
    fn unfinished(&self) -> usize {
        let mut count = 0;
        for file in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            if Ledger::with_id(&file.file_name().to_string_lossy()).entries().is_empty() {
                let _ = fs::remove_file(file.path());
            } else {
                count += 1;
            }
        }
        count
    }
}

impl Default for Deferred {
    fn default() -> Self {
        Self { backlog: Arc::new(Semaphore::new(BACKLOG_LIMIT as usize)), relay: OnceLock::new() }
    }
}
