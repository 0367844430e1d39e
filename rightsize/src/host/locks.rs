//! Locks between processes, whose holders show who they are and that they still run.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::{Duration, SystemTime};

use tokio::time::{sleep, timeout};

use super::runtime::{self, AbortOnDrop};
use super::{Lock, say, scale_timeout};
use crate::{Error, Result};

const HEARTBEAT: Duration = Duration::from_millis(500);

/// A holder without a heartbeat for this long has been stopped, as by Ctrl-Z or a debugger.
const SILENCE_LIMIT: Duration = Duration::from_secs(5);

pub(crate) struct HeldLock {
    _heartbeat: AbortOnDrop,
    _lock: Lock,
}

/// Waits for a lock however long it takes, and says so if its holder has stopped.
pub(crate) async fn lock_file(path: PathBuf) -> Result<HeldLock> {
    runtime::run_cancellable(async move {
        let mut acquired = pin!(acquire(path.clone()));
        tokio::select! {
            lock = &mut acquired => return lock,
            () = until_silent(&path) => {}
        }
        let holder = holder(&path);
        say(&format!("waiting for {holder}, which holds `{}` and has stopped", path.display()));
        acquired.await
    })
    .await
}

/// Gives the lock, or else its holder, once that has stopped or has taken longer than `limit`.
pub(crate) async fn lock_unless_held_up(
    path: PathBuf,
    limit: Duration,
) -> Result<Result<HeldLock, String>> {
    runtime::run_cancellable(async move {
        tokio::select! {
            lock = acquire(path.clone()) => lock.map(Ok),
            _ = timeout(scale_timeout(limit), until_silent(&path)) => Ok(Err(holder(&path))),
        }
    })
    .await
}

fn acquire(path: PathBuf) -> impl Future<Output = Result<HeldLock>> {
    runtime::run_blocking(move || {
        let lock = Lock::acquire(&path).map_err(Error::io("lock", &path))?;
        let mut file = lock.file().try_clone().map_err(Error::io("lock", &path))?;
        // It only serves a message, and the disk may be full.
        let _ = file.write_all(format!("{:<10}", std::process::id()).as_bytes());
        let heartbeat = AbortOnDrop(runtime::spawn(beat(file)).abort_handle());
        Ok(HeldLock { _heartbeat: heartbeat, _lock: lock })
    })
}

async fn beat(file: File) {
    loop {
        sleep(HEARTBEAT).await;
        let _ = file.set_modified(SystemTime::now());
    }
}

async fn until_silent(path: &Path) {
    let last_beat = || path.metadata().and_then(|file| file.modified()).ok();
    loop {
        let before = last_beat();
        sleep(scale_timeout(SILENCE_LIMIT).max(HEARTBEAT * 2)).await;
        if last_beat() == before {
            return;
        }
    }
}

fn holder(path: &Path) -> String {
    let id = fs::read_to_string(path).ok().and_then(|id| id.trim().parse::<u32>().ok());
    id.map_or("another process".to_owned(), |id| format!("process {id}"))
}
