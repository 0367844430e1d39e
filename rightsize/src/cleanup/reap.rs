//! Removing what a ledger lists.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use rightsize_backends::{Backend, Failure};
use tokio::process::Command;

use super::{Kind, Ledger, ledger};
use crate::context::{REUSED_PREFIX, Run};
use crate::host::{self, Lock};

const PARALLEL_REMOVALS: usize = 16;

/// The means of removal.
pub(super) enum Remover {
    Backend(Arc<dyn Backend>),
    /// A driver's [`cleanup_command`](Backend::cleanup_command).
    Command(Vec<String>),
}

/// What to make of a name that the backend does not know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Absent {
    /// It is gone.
    Gone,
    /// The backend may still be creating it, so it stays listed.
    Pending,
}

impl Remover {
    /// Removes what the ledgers list, and gives each container's name with the time that it took.
    /// What cannot be removed stays listed, and stops nothing else.
    pub(super) async fn reap(&self, ledgers: &[Ledger], absent: Absent) -> Vec<(String, Duration)> {
        let mut removed = Vec::new();
        // One run's container may be on another's network.
        for kind in Kind::ALL {
            let removals: Vec<_> = (ledgers.iter())
                .flat_map(|ledger| ledger.names(kind).into_iter().map(move |name| (ledger, name)))
                .map(|(ledger, name)| self.reap_one(ledger, kind, name, absent))
                .collect();
            let removals = stream::iter(removals).buffer_unordered(PARALLEL_REMOVALS);
            removed.extend(removals.collect::<Vec<_>>().await.into_iter().flatten());
        }
        removed
    }

    async fn reap_one(
        &self,
        ledger: &Ledger,
        kind: Kind,
        name: String,
        absent: Absent,
    ) -> Option<(String, Duration)> {
        let began = Instant::now();
        if is_ours(kind, &name) {
            let existed = self.remove(kind, &name).await.ok()?;
            if !existed && absent == Absent::Pending {
                return None;
            }
            if kind == Kind::Container {
                host::remove_staged(&name);
            }
        }
        ledger.remove(kind, &name);
        (kind == Kind::Container).then(|| (name, began.elapsed()))
    }

    pub(super) async fn remove(&self, kind: Kind, name: &str) -> Result<bool, Failure> {
        match (self, kind) {
            (Self::Backend(backend), Kind::Container) => backend.remove(name).await,
            (Self::Backend(backend), Kind::Network) => backend.remove_network(name).await,
            (Self::Backend(backend), Kind::Volume) => backend.remove_volume(name).await,
            (Self::Backend(backend), Kind::Checkpoint) => {
                backend.remove_checkpoint(name).await.map(|()| true)
            }
            (Self::Command(words), _) => {
                let (program, arguments) = words.split_first().ok_or(Failure::other("empty"))?;
                let mut command = Command::new(program);
                command.args(arguments).arg(kind.noun()).arg(name);
                let status = command.stdin(Stdio::null()).status().await?;
                status.success().then_some(true).ok_or_else(|| Failure::other(status))
            }
        }
    }
}

/// Anyone can write a ledger, so its word is not enough. A driver checks its own checkpoints.
pub(super) fn is_ours(kind: Kind, name: &str) -> bool {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    kind == Kind::Checkpoint || plain && name.starts_with("rz-") && !name.starts_with(REUSED_PREFIX)
}

/// Held by whoever is responsible for reaping a ledger.
pub(super) fn lock_path(ledger_id: &str) -> PathBuf {
    locks_directory().join(format!("{ledger_id}.lock"))
}

/// Removes the locks of keepers that were killed when their ledgers were empty.
pub(super) fn remove_abandoned_locks() {
    // While this is held, nobody asks a lock whether its ledger has a keeper.
    let Ok(_ledgers) = ledger::lock() else { return };
    for path in fs::read_dir(locks_directory()).into_iter().flatten().flatten().map(|it| it.path())
    {
        let ledger = Ledger::with_id(&path.file_stem().unwrap_or_default().to_string_lossy());
        if !ledger.record_path().exists()
            && let Ok(Some(_lock)) = Lock::try_acquire(&path)
        {
            let _ = fs::remove_file(path);
        }
    }
}

fn locks_directory() -> PathBuf {
    host::cache_dir().join("keepers")
}

/// Removes the last traces of a dead run.
pub(super) fn close(ledger: &Ledger) {
    let _ = fs::remove_dir_all(Run::directory_of(&ledger.id));
    ledger.discard_if_empty();
    let _ = fs::remove_file(lock_path(&ledger.id));
}
