//! The keeper: this program run again, to outlive one process and remove what that owned.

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

use super::reap::{self, Absent, Remover};
use super::{Kind, Ledger, startup, timings};
use crate::context::{Connection, context};
use crate::host::process::Process;
use crate::host::{self, Lock, json, lock, settings};
use crate::{Error, Result};

/// Only a parent can await a process on every system, so the keeper looks.
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// How long a name that the backend does not know stays in the ledger. The backend may still be
/// creating what the dead process asked for.
const CREATION_GRACE: Duration = Duration::from_secs(3);

/// How long an overloaded backend may take over that.
const LATEST_CREATION: Duration = Duration::from_secs(30);

/// How long to insist on a removal that fails, as a network's does while it has members.
const RETRY_LIMIT: Duration = Duration::from_secs(15);

const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// What a keeper is told when it is started.
#[derive(Serialize, Deserialize)]
struct Task {
    ledger: String,
    owner: Process,
    backend: String,
    cleanup_command: Option<Vec<String>>,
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
            let task = Task {
                ledger: ledger.to_owned(),
                owner: owner.clone(),
                backend: connection.name.to_owned(),
                cleanup_command: connection.backend.cleanup_command(),
            };
            let stderr =
                if is_run && settings().timings { stderr_of(owner) } else { Stdio::null() };
            spawn(&task, stderr)?;
        }
        ledgers.insert(ledger.to_owned());
        Ok(())
    }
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
    let _lock = Lock::acquire(&reap::lock_path(&task.ledger)).ok()?;
    while task.owner.is_alive() {
        thread::sleep(WATCH_INTERVAL);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    runtime.block_on(async {
        let ledger = Ledger::with_id(&task.ledger);
        let remover = if is_empty(&ledger) { None } else { remover(&task, &ledger).await };
        let (removed, unseen) = match &remover {
            Some(remover) => clean_up(remover, &ledger).await,
            None => Default::default(),
        };
        timings::report_run(&ledger.id, &removed);
        reap::close(&ledger);
        remover?.remove_latecomers(unseen, settings().scaled(LATEST_CREATION)).await;
        Some(())
    })
}

async fn remover(task: &Task, ledger: &Ledger) -> Option<Remover> {
    match Driver::all().find(|driver| driver.name() == task.backend) {
        Some(driver) if task.cleanup_command.is_none() => {
            let backend = connect(driver).await?;
            // The user may have switched to another engine or cluster during the run.
            (backend.endpoint() == ledger.record()?.endpoint).then_some(Remover::Backend(backend))
        }
        _ => task.cleanup_command.clone().map(Remover::Command),
    }
}

/// Gives the containers removed with their times, and what the backend has not shown in time.
async fn clean_up(
    remover: &Remover,
    ledger: &Ledger,
) -> (Vec<(String, Duration)>, Vec<(Kind, String)>) {
    let (began, mut removed) = (Instant::now(), Vec::new());
    let mut reap_until_empty = async |absent, limit| {
        loop {
            removed.extend(remover.reap(std::slice::from_ref(ledger), absent).await);
            if is_empty(ledger) || began.elapsed() > limit {
                break;
            }
            sleep(RETRY_PAUSE).await;
        }
    };
    reap_until_empty(Absent::Pending, CREATION_GRACE).await;
    let listed = |kind| ledger.names(kind).into_iter().map(move |name| (kind, name));
    let unseen = Kind::ALL.into_iter().flat_map(listed).collect();
    reap_until_empty(Absent::Gone, settings().scaled(RETRY_LIMIT)).await;
    (removed, unseen)
}

/// A backend that is busy with a dead run's requests may be slow to answer.
async fn connect(driver: &Driver) -> Option<Arc<dyn Backend>> {
    let began = Instant::now();
    loop {
        match driver.connect().await {
            Err(_) if began.elapsed() < settings().scaled(RETRY_LIMIT) => sleep(RETRY_PAUSE).await,
            connected => return connected.ok(),
        }
    }
}

fn is_empty(ledger: &Ledger) -> bool {
    Kind::ALL.iter().all(|&kind| ledger.names(kind).is_empty())
}
