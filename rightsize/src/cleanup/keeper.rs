//! The keeper: this program run again, to outlive one process and remove what that owned.
//!
//! It polls that process and reads the ledger from disk, since the runner is not its parent and
//! holds no socket to it. One mechanism then serves processes, runs and sweeps. It has its own
//! session and none of the runner's pipes.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rightsize_backends::host::detached;
use rightsize_backends::{Backend, Driver};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::latecomers::Latecomers;
use super::reap::{self, Absent, Remover};
use super::witness::Witness;
use super::{Kind, Ledger, startup, timings};
use crate::context::{Connection, context};
use crate::host::process::Process;
use crate::host::{self, Lock, json, lock, scale_timeout, settings};
use crate::{Error, Result};

/// Only a parent can await a process on every system, so the keeper looks.
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// How long a name that the backend does not know stays in the ledger. The backend may still be
/// creating what the dead process asked for.
const CREATION_GRACE: Duration = Duration::from_secs(3);

/// How long to insist on a removal that fails, as a network's does while it has members.
const RETRY_LIMIT: Duration = Duration::from_secs(15);

const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// What a keeper is told when it is started.
#[derive(Serialize, Deserialize)]
struct Task {
    ledger: String,
    /// `None` if a sweep has reaped the ledger, and only latecomers are to be awaited.
    owner: Option<Process>,
    backend: String,
    endpoint: Option<String>,
    cleanup_command: Option<Vec<String>>,
}

impl Task {
    fn new(ledger: &str, owner: Option<&Process>, connection: &Connection) -> Self {
        Self {
            ledger: ledger.to_owned(),
            owner: owner.cloned(),
            backend: connection.name.to_owned(),
            endpoint: connection.backend.endpoint(),
            cleanup_command: connection.backend.cleanup_command(),
        }
    }
}

/// The ledgers for which this process has seen to a keeper.
#[derive(Default)]
pub(super) struct Keepers {
    ledgers: Mutex<HashSet<String>>,
}

impl Keepers {
    /// Starts a keeper for the ledger unless it has one.
    pub(super) fn ensure(
        &self,
        ledger: &str,
        owner: &Process,
        connection: &Connection,
    ) -> Result<()> {
        let mut ledgers = lock(&self.ledgers);
        if ledgers.contains(ledger) {
            return Ok(());
        }
        let is_run = ledger != context().process_id();
        // Another process of the run may have started one, which holds this lock.
        let has_keeper = is_run && matches!(Lock::try_acquire(&reap::lock_path(ledger)), Ok(None));
        if !has_keeper {
            let stderr =
                if is_run && settings().timings { stderr_of(owner) } else { Stdio::null() };
            spawn(&Task::new(ledger, Some(owner), connection), stderr)?;
        }
        ledgers.insert(ledger.to_owned());
        Ok(())
    }
}

/// If no keeper starts, the next sweep looks for them.
pub(super) fn await_latecomers(ledger: &Ledger, connection: &Connection) {
    let _ = spawn(&Task::new(&ledger.id, None, connection), Stdio::null());
}

fn spawn(task: &Task, stderr: Stdio) -> Result<()> {
    let mut command = detached::command("rightsize-keeper");
    command
        .env(startup::KEEPER_TASK, json::text(task))
        .env("RIGHTSIZE_CACHE_DIR", host::cache_dir());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
    let program = PathBuf::from(command.get_program());
    // It ends after this process, so there is nothing to wait for.
    command.spawn().map(drop).map_err(Error::io("start the keeper from", &program))
}

/// cargo's tests share its stderr. nextest gives each a pipe, and calls holding that a leak.
fn stderr_of(runner: &Process) -> Stdio {
    if runner.name == "cargo" {
        return Stdio::inherit();
    }
    let stderr = File::options().append(true).open(format!("/proc/{}/fd/2", runner.pid));
    stderr.map_or_else(|_| Stdio::null(), Stdio::from)
}

/// The keeper's whole life. It has nobody to report to: what it cannot do is left for a sweep.
pub(super) fn main(task: &str) -> Option<()> {
    let task: Task = serde_json::from_str(task).ok()?;
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().ok();
    let Some(owner) = &task.owner else {
        let latecomers = Latecomers::of_ledger(&task.ledger)?;
        return runtime()?.block_on(async {
            latecomers.remove_as_they_come(&remover(&task).await?).await;
            Some(())
        });
    };
    let _lock = hold_lock(&task.ledger)?;
    let mut witness = Witness::new(Ledger::with_id(&task.ledger));
    while owner.is_alive() {
        witness.look();
        thread::sleep(WATCH_INTERVAL);
    }
    runtime()?.block_on(clean_up(&task, witness.lost_entries()));
    Some(())
}

/// A sweep may remove the file of a lock that nobody holds yet.
fn hold_lock(ledger: &str) -> Option<Lock> {
    let path = reap::lock_path(ledger);
    loop {
        let lock = Lock::acquire(&path).ok()?;
        if path.exists() {
            return Some(lock);
        }
    }
}

async fn clean_up(task: &Task, lost: Vec<(Kind, String)>) {
    let ledger = Ledger::with_id(&task.ledger);
    let has_work = !(ledger.entries().is_empty() && lost.is_empty());
    let Some(remover) = (if has_work { remover(task).await } else { None }) else {
        timings::report_run(&ledger.id, &[]);
        return reap::close(&ledger);
    };
    let ((), (removed, latecomers)) =
        tokio::join!(remove_lost(&remover, lost), reap(&remover, &ledger, task));
    timings::report_run(&ledger.id, &removed);
    reap::close(&ledger);
    if let Some(latecomers) = latecomers {
        latecomers.remove_as_they_come(&remover).await;
    }
}

async fn remover(task: &Task) -> Option<Remover> {
    match Driver::all().find(|driver| driver.name() == task.backend) {
        Some(driver) if task.cleanup_command.is_none() => {
            let backend = connect(driver).await?;
            // The user may have switched to another engine or cluster during the run.
            (backend.endpoint() == task.endpoint).then_some(Remover::Backend(backend))
        }
        _ => task.cleanup_command.clone().map(Remover::Command),
    }
}

async fn remove_lost(remover: &Remover, mut lost: Vec<(Kind, String)>) {
    let began = Instant::now();
    loop {
        for (kind, name) in std::mem::take(&mut lost) {
            if reap::is_ours(kind, &name) && remover.remove(kind, &name).await.is_err() {
                lost.push((kind, name));
            }
        }
        if lost.is_empty() || began.elapsed() > scale_timeout(RETRY_LIMIT) {
            break;
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// Gives the containers removed with their times, and what the backend has not shown in time.
async fn reap(
    remover: &Remover,
    ledger: &Ledger,
    task: &Task,
) -> (Vec<(String, Duration)>, Option<Latecomers>) {
    let (began, mut removed) = (Instant::now(), Vec::new());
    let mut reap_until_empty = async |absent, limit| {
        loop {
            removed.extend(remover.reap(std::slice::from_ref(ledger), absent).await);
            if ledger.entries().is_empty() || began.elapsed() > limit {
                break;
            }
            sleep(RETRY_PAUSE).await;
        }
    };
    reap_until_empty(Absent::Pending, CREATION_GRACE).await;
    let backend = (&*task.backend, task.endpoint.clone());
    let latecomers = Latecomers::record(&ledger.id, backend, ledger.entries());
    reap_until_empty(Absent::Gone, scale_timeout(RETRY_LIMIT)).await;
    (removed, latecomers)
}

/// A backend that is busy with a dead run's requests may be slow to answer.
async fn connect(driver: &Driver) -> Option<Arc<dyn Backend>> {
    let began = Instant::now();
    loop {
        match driver.connect().await {
            Err(_) if began.elapsed() < scale_timeout(RETRY_LIMIT) => sleep(RETRY_PAUSE).await,
            connected => return connected.ok(),
        }
    }
}
