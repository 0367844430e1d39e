//! A keeper's own memory of its ledger, in case the cache directory is deleted during the run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::{Kind, Ledger, ledger, reap};

/// A name that leaves the ledger has been removed or handed over, unless the rest of the cache
/// follows it within this time.
const DELETION_TIME: Duration = Duration::from_secs(2);

/// A name that has been handed over is forgotten after this, when its new keeper has seen it.
const HANDOVER_TIME: Duration = Duration::from_millis(200);

pub(super) struct Witness {
    ledger: Ledger,
    last_seen: BTreeMap<(Kind, String), Instant>,
    /// Files that last as long as the cache does, and when each was made.
    landmarks: [(PathBuf, Option<SystemTime>); 2],
    is_cache_lost: bool,
}

impl Witness {
    pub(super) fn new(ledger: Ledger) -> Self {
        let landmarks = [ledger::directory(), reap::lock_path(&ledger.id)].map(|path| {
            let created = path.metadata().and_then(|it| it.created()).ok();
            (path, created)
        });
        Self { ledger, last_seen: BTreeMap::new(), landmarks, is_cache_lost: false }
    }

    pub(super) fn look(&mut self) {
        let now = Instant::now();
        self.last_seen.extend(self.ledger.entries().into_iter().map(|entry| (entry, now)));
        self.is_cache_lost |= !self
            .landmarks
            .iter()
            .all(|(path, created)| path.metadata().is_ok_and(|it| it.created().ok() == *created));
        if self
            .last_seen
            .values()
            .any(|&seen| (HANDOVER_TIME..DELETION_TIME).contains(&(now - seen)))
        {
            let listed = listed_anywhere();
            self.last_seen
                .retain(|entry, seen| now - *seen < HANDOVER_TIME || !listed.contains(entry));
        }
        if !self.is_cache_lost {
            self.last_seen.retain(|_, seen| now - *seen < DELETION_TIME);
        }
    }

    /// What the ledger has lost with the cache, in the order of removal.
    pub(super) fn lost_entries(mut self) -> Vec<(Kind, String)> {
        self.look();
        if !self.is_cache_lost {
            return Vec::new();
        }
        let listed = listed_anywhere();
        self.last_seen.into_keys().filter(|entry| !listed.contains(entry)).collect()
    }
}

fn listed_anywhere() -> Vec<(Kind, String)> {
    Ledger::all().iter().flat_map(Ledger::entries).collect()
}
