//! The records of reused containers, and which of them is a definition's own.
//!
//! To the shared fields a record adds `endpoint` and `machine`, which say where its container is,
//! `seeds`, which says whose seeds have filled it, and `unhashed`, a digest of its image and
//! workload. The same definition on a second engine gets a record beside the first. With another
//! project's or fixture's seeds, it gets a container of another name.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::context::{Connection, is_backend};
use crate::host::process::machine;
use crate::host::{self, HeldLock, json, runtime};

/// The contract's record of a reused container. The optional fields are ours alone.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(super) image: String,
    pub(super) ports: BTreeMap<u16, u16>,
    pub(super) created_iso: String,
    pub(crate) backend: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) udp_ports: BTreeMap<u16, u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) endpoint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) machine: Option<String>,
    /// Whose keyed seeds have filled it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) seeds: Option<String>,
    /// Stands for what the hash leaves out: the image's content, and what depends on the host ports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) unhashed: Option<String>,
}

/// The place of one definition's entry, while it is locked.
pub(super) struct Slot {
    pub(super) hash: String,
    pub(super) path: PathBuf,
    _lock: HeldLock,
}

impl Entry {
    /// Another library's entry names no engine.
    pub(crate) fn is_on(&self, connection: &Connection) -> bool {
        is_backend(&self.backend, connection.name)
            && (self.endpoint.is_none() || self.endpoint == connection.backend.endpoint())
    }

    /// Machines that share a cache may have the same address for their engines.
    async fn lies_elsewhere(self, connection: &'static Connection) -> bool {
        if !self.is_on(connection) {
            return true;
        }
        if self.machine.is_none_or(|it| it == machine()) {
            return false;
        }
        let state = async move { connection.backend.state(&self.name).await };
        matches!(runtime::run_cancellable(state).await, Ok(None))
    }
}

impl Slot {
    /// The contract has one entry for a hash. Whoever comes second, with other seeds or on another
    /// engine, gets one beside it.
    pub(super) async fn claim(
        connection: &'static Connection,
        hash: String,
        seeds: Option<&str>,
    ) -> Result<Self> {
        let own_hash = json::digest(&(&hash, seeds));
        let first = Self::claim_on_engine(connection, hash).await?;
        let is_anothers =
            first.entry().is_some_and(|entry| entry.seeds.is_some_and(|it| Some(&*it) != seeds));
        if !is_anothers && !paths(connection, &own_hash).iter().any(|path| path.exists()) {
            return Ok(first);
        }
        drop(first);
        Self::claim_on_engine(connection, own_hash).await
    }

    pub(super) fn entry(&self) -> Option<Entry> {
        json::read(&self.path)
    }

    async fn claim_on_engine(connection: &'static Connection, hash: String) -> Result<Self> {
        let [first, own] = paths(connection, &hash);
        let _lock = host::lock_file(first.with_extension("lock")).await?;
        let is_taken = match json::read::<Entry>(&first) {
            Some(entry) => entry.lies_elsewhere(connection).await,
            None => false,
        };
        Ok(Self { hash, path: if is_taken || own.exists() { own } else { first }, _lock })
    }
}

fn paths(connection: &Connection, hash: &str) -> [PathBuf; 2] {
    let names = [format!("{hash}.json"), format!("{hash}-{}.json", connection.engine_id())];
    names.map(|name| host::cache_dir().join("reuse").join(name))
}

impl Entry {
    /// Each entry with its path, by hash. One that names a container not its own is left out.
    pub(crate) fn all() -> Vec<(PathBuf, Self)> {
        let entry = |path: PathBuf| {
            let hash = path.file_name()?.to_str()?.strip_suffix(".json")?.get(..12)?;
            let entry: Self = json::read(&path)?;
            (entry.name == super::container_name(hash)).then_some((path, entry))
        };
        let files = std::fs::read_dir(host::cache_dir().join("reuse")).into_iter().flatten();
        let mut all: Vec<_> = files.flatten().filter_map(|file| entry(file.path())).collect();
        all.sort_by(|one, other| one.0.cmp(&other.0));
        all
    }
}

/// The path of the entry and the name of each container that was ever started for reuse. One whose
/// starter died has no entry.
#[cfg(feature = "cli")]
pub(crate) fn ever_started() -> BTreeMap<PathBuf, String> {
    let files = std::fs::read_dir(host::cache_dir().join("reuse")).into_iter().flatten().flatten();
    let started = |path: PathBuf| {
        let hash = path.file_stem()?.to_str()?.get(..12)?.to_owned();
        let is_hash = hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| (path.with_extension("json"), super::container_name(&hash)))
    };
    files.filter_map(|file| started(file.path())).collect()
}
