//! Cleaning up after runs that died together with their keepers.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rightsize_backends::{Failure, Orphans};

use super::latecomers::Latecomers;
use super::ledger::Record;
use super::reap::{self, Absent, Remover};
use super::{Kind, Ledger, keeper};
use crate::context::{Connection, LONGEST_RUN, Run, choice, is_backend};
use crate::host::process::{Process, boot_time, machine, pid_namespace};
use crate::host::{Lock, Reaper, scale_timeout, settings};

/// How long an unreadable record is left, in case its writer is only slow or newer than we are.
const UNREADABLE_RECORD_GRACE: Duration = Duration::from_secs(3600);

/// A sweep must not hold up a run for long. What is left goes with the next.
const SWEEP_LIMIT: Duration = Duration::from_secs(60);

/// Reaps this backend's dead runs.
pub(super) async fn sweep(connection: &Connection) {
    if settings().reaper == Reaper::Off {
        return;
    }
    let dead = Ledger::all().into_iter().filter(|ledger| is_dead(ledger, connection));
    // A run whose lock is taken is being reaped by its keeper or by another sweep.
    let claim =
        |ledger: Ledger| Some((Lock::try_acquire(&reap::lock_path(&ledger.id)).ok()??, ledger));
    let (_locks, ledgers): (Vec<Lock>, Vec<Ledger>) = dead.filter_map(claim).unzip();
    let orphans = async {
        // Whichever process made the run's directory has asked already.
        if !Run::current(connection).is_some_and(|run| run.directory().exists()) {
            let _ =
                tokio::time::timeout(scale_timeout(SWEEP_LIMIT), reap_orphans(connection)).await;
        }
    };
    tokio::join!(reap_claimed(connection, &ledgers), orphans);
}

/// Removes what the backend knows to have lost its ledger, and says how each removal went.
pub(crate) async fn reap_orphans(
    connection: &Connection,
) -> Result<Vec<(Kind, String, Result<bool, Failure>)>, Failure> {
    let (remover, mut removals) = (Remover::Backend(Arc::clone(&connection.backend)), Vec::new());
    let Orphans { containers, networks, volumes, checkpoints, .. } =
        connection.backend.orphans().await?;
    for (kind, names) in Kind::ALL.into_iter().zip([containers, networks, volumes, checkpoints]) {
        for name in names.into_iter().filter(|name| reap::is_ours(kind, name)) {
            let outcome = remover.remove(kind, &name).await;
            removals.push((kind, name, outcome));
        }
    }
    Ok(removals)
}

/// This backend's dead runs with their locks, once any keeper that is at work on them is done.
#[cfg(feature = "cli")]
pub(crate) async fn claim_dead_runs(
    connection: &Connection,
) -> crate::Result<(Vec<Ledger>, Vec<crate::host::HeldLock>)> {
    let mut dead: Vec<_> = Ledger::all().into_iter().filter(|it| is_dead(it, connection)).collect();
    // In one order, so that two callers cannot wait for each other.
    dead.sort_by(|one, other| one.id.cmp(&other.id));
    let mut locks = Vec::new();
    for ledger in &dead {
        locks.push(crate::host::lock_file(reap::lock_path(&ledger.id)).await?);
    }
    Ok((dead, locks))
}

/// Reaps dead runs whose locks the caller holds.
pub(crate) async fn reap_claimed(connection: &Connection, ledgers: &[Ledger]) {
    let remover = Remover::Backend(Arc::clone(&connection.backend));
    let work = async {
        for mut latecomers in Latecomers::all(connection) {
            latecomers.remove(&remover).await;
        }
        let is_fresh = |it: &&Ledger| it.time_since_change().is_some_and(Latecomers::are_possible);
        let fresh: Vec<_> = ledgers.iter().filter(is_fresh).cloned().collect();
        remover.reap(&fresh, Absent::Pending).await;
        fresh.iter().for_each(|ledger| expect_latecomers(ledger, connection));
        remover.reap(ledgers, Absent::Gone).await;
    };
    let _ = tokio::time::timeout(scale_timeout(SWEEP_LIMIT), work).await;
    ledgers.iter().for_each(reap::close);
    reap::remove_abandoned_locks();
    choice::sweep();
}

/// The backend may still be creating what the ledger lists.
fn expect_latecomers(ledger: &Ledger, connection: &Connection) {
    let backend = (connection.name, connection.backend.endpoint());
    let latecomers = Latecomers::record(&ledger.id, backend, ledger.entries());
    if latecomers.is_some() && settings().reaper == Reaper::Keeper {
        keeper::await_latecomers(ledger, connection);
    }
}

fn is_dead(ledger: &Ledger, connection: &Connection) -> bool {
    let Some(record) = ledger.record() else {
        let modified = ledger.record_path().metadata().and_then(|file| file.modified());
        return modified
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > UNREADABLE_RECORD_GRACE));
    };
    is_backend(&record.backend, connection.name)
        && (record.endpoint.is_none() || record.endpoint == connection.backend.endpoint())
        && !record.may_be_alive()
}

impl Record {
    pub(crate) fn may_be_alive(&self) -> bool {
        let started = humantime::parse_rfc3339(&self.started_iso).ok();
        if self.is_of_another_machine(started) {
            return started.is_some_and(|it| it.elapsed().unwrap_or_default() < LONGEST_RUN);
        }
        // The cache may be mounted into several containers, which cannot see each other's
        // processes.
        if self.namespace.is_some() && self.namespace != pid_namespace() {
            return self.boot() == this_boot();
        }
        Process::find(self.pid).is_some_and(|process| match &self.stamp {
            Some(stamp) => *stamp == process.stamp,
            None => started.is_some_and(|started| process.started_near(started)),
        })
    }

    fn is_of_another_machine(&self, started: Option<SystemTime>) -> bool {
        let has_other_name = self.machine.as_ref().is_some_and(|it| *it != machine());
        match self.boot() {
            None => has_other_name,
            // A container on this kernel has a name of its own.
            boot if boot == this_boot() => false,
            // An earlier boot of this machine has started nothing since this one began.
            Some(_) => has_other_name || started > boot_time(),
        }
    }

    fn boot(&self) -> Option<String> {
        boot_in(self.stamp.as_deref()?)
    }
}

fn this_boot() -> Option<String> {
    boot_in(&Process::current()?.stamp)
}

fn boot_in(stamp: &str) -> Option<String> {
    stamp.split_once('/').map(|(boot, _)| boot.to_owned())
}
