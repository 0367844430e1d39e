//! What a dead process had asked for, and an overloaded backend may yet create.
//!
//! Such names leave the ledger, whose files other libraries read too, and wait in a file of ours.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Kind;
use super::reap::{Remover, is_ours};
use crate::context::Connection;
use crate::host::{self, json, scale_timeout};

/// How long a backend may take over a creation.
const LATEST_CREATION: Duration = Duration::from_secs(30);

const PAUSE: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub(super) struct Latecomers {
    /// The ledger that listed them.
    ledger: String,
    backend: String,
    endpoint: Option<String>,
    names: Vec<(Kind, String)>,
    expected_until: SystemTime,
}

impl Latecomers {
    /// Records the names for later sweeps. `None` if there are none.
    pub(super) fn record(
        ledger: &str,
        (backend, endpoint): (&str, Option<String>),
        mut names: Vec<(Kind, String)>,
    ) -> Option<Self> {
        names.retain(|(kind, name)| is_ours(*kind, name));
        let expected_until = SystemTime::now() + scale_timeout(LATEST_CREATION);
        let (ledger, backend) = (ledger.to_owned(), backend.to_owned());
        let latecomers = Self { ledger, backend, endpoint, names, expected_until };
        (!latecomers.names.is_empty()).then(|| {
            let _ = json::write(&latecomers.path(), &latecomers);
            latecomers
        })
    }

    /// Whether a ledger that has been left alone this long may still get something created.
    pub(super) fn are_possible(time_since_change: Duration) -> bool {
        time_since_change < scale_timeout(LATEST_CREATION)
    }

    pub(super) fn of_ledger(ledger: &str) -> Option<Self> {
        json::read(&directory().join(format!("{ledger}.json")))
    }

    /// Those of this backend.
    pub(super) fn all(connection: &Connection) -> Vec<Self> {
        let files = fs::read_dir(directory()).into_iter().flatten().flatten();
        let all = files.filter_map(|file| json::read::<Self>(&file.path()));
        let endpoint = connection.backend.endpoint();
        all.filter(|it| it.backend == connection.name && it.endpoint == endpoint).collect()
    }

    /// Removes those that have turned up, and tells whether any more may.
    pub(super) async fn remove(&mut self, remover: &Remover) -> bool {
        let is_last_look = SystemTime::now() > self.expected_until;
        for (kind, name) in std::mem::take(&mut self.names) {
            match remover.remove(kind, &name).await {
                Ok(false) if is_last_look => {}
                Ok(true) => {}
                _ => self.names.push((kind, name)),
            }
        }
        if self.names.is_empty() {
            let _ = fs::remove_file(self.path());
        }
        !self.names.is_empty() && !is_last_look
    }

    pub(super) async fn remove_as_they_come(mut self, remover: &Remover) {
        while self.remove(remover).await {
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn path(&self) -> PathBuf {
        directory().join(format!("{}.json", self.ledger))
    }
}

fn directory() -> PathBuf {
    host::cache_dir().join("latecomers")
}
