//! What each run owns, in the files that all rightsize libraries share.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::CLEANUP;
use crate::context::{Connection, Run, context};
use crate::host::process::{Process, machine, pid_namespace};
use crate::host::{self, Lock, Reaper, json, settings};
use crate::{Error, Result};

/// What a ledger lists, in the order of removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Kind {
    Container,
    Network,
    Volume,
    Checkpoint,
}

impl Kind {
    pub(crate) const ALL: [Self; 4] =
        [Self::Container, Self::Network, Self::Volume, Self::Checkpoint];

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Container => "container",
            Self::Network => "network",
            Self::Volume => "volume",
            Self::Checkpoint => "checkpoint",
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Container => "sandboxes",
            Self::Network => "networks",
            Self::Volume => "volumes",
            Self::Checkpoint => "checkpoints",
        }
    }
}

/// Whose ledger it is. The first three fields are the contract's.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub(crate) pid: u32,
    pub(crate) started_iso: String,
    pub(crate) backend: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) endpoint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stamp: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) machine: Option<String>,
}

/// The files of one run.
#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    pub(crate) id: String,
    owner: LedgerOwner,
}

/// Whose things a ledger lists.
#[derive(Clone, Copy, Debug)]
enum LedgerOwner {
    /// This process, watched by a keeper.
    Process,
    /// The runner, watched by a keeper.
    Run,
    /// The runner or this process, with no keeper, so only a later sweep removes its things.
    Inspection,
    /// Someone else. We only take lines out.
    Other,
}

impl Ledger {
    pub(crate) fn of_process() -> Self {
        Self { id: context().process_id().to_owned(), owner: LedgerOwner::Process }
    }

    pub(crate) fn of_run(run: &Run) -> Self {
        Self { id: run.id.clone(), owner: LedgerOwner::Run }
    }

    /// For what `RIGHTSIZE_KEEP` keeps.
    pub(crate) fn for_inspection(connection: &Connection) -> Self {
        let owner = runner_or_this_process();
        let id =
            owner.map_or_else(|| host::random_hex(8), |it| Run::id_of(&it, connection, "kept"));
        Self { id, owner: LedgerOwner::Inspection }
    }

    pub(crate) fn with_id(id: &str) -> Self {
        Self { id: id.to_owned(), owner: LedgerOwner::Other }
    }

    /// Every ledger in the cache.
    pub(crate) fn all() -> Vec<Self> {
        let files = fs::read_dir(directory()).into_iter().flatten().flatten();
        let ledger = |name: String| Some(Self::with_id(name.strip_suffix(".json")?));
        files.filter_map(|file| ledger(file.file_name().into_string().ok()?)).collect()
    }

    pub(crate) fn record_path(&self) -> PathBuf {
        self.path("json")
    }

    pub(crate) fn record(&self) -> Option<Record> {
        json::read(&self.record_path())
    }

    pub(crate) fn names(&self, kind: Kind) -> Vec<String> {
        let text = fs::read(self.path(kind.extension())).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        text.lines().map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
    }

    /// All that it lists, in the order of removal.
    pub(super) fn entries(&self) -> Vec<(Kind, String)> {
        let of_kind = |kind| self.names(kind).into_iter().map(move |name| (kind, name));
        Kind::ALL.into_iter().flat_map(of_kind).collect()
    }

    /// How long ago a name was last added or taken out.
    pub(super) fn time_since_change(&self) -> Option<Duration> {
        let changed = |kind: Kind| self.path(kind.extension()).metadata().ok()?.modified().ok();
        Some(Kind::ALL.into_iter().filter_map(changed).max()?.elapsed().unwrap_or_default())
    }

    /// Lists something that is about to be created, and sees to it that its owner is watched.
    pub(crate) fn add(&self, connection: &Connection, kind: Kind, name: &str) -> Result<()> {
        if settings().reaper == Reaper::Off {
            return Ok(());
        }
        let _lock = self.open(connection)?;
        if self.names(kind).iter().any(|listed| listed == name) {
            return Ok(());
        }
        let path = self.path(kind.extension());
        let list = File::options().append(true).create(true).open(&path);
        list.and_then(|mut list| list.write_all(format!("{name}\n").as_bytes()))
            .map_err(Error::io("write", &path))
    }

    /// Writes the record and starts the keeper, unless that has been done. The lock that it gives
    /// keeps the record from being discarded.
    pub(crate) fn open(&self, connection: &Connection) -> Result<Lock> {
        let owner = match self.owner {
            LedgerOwner::Process => Process::current(),
            _ => runner_or_this_process(),
        };
        let owner = owner
            .ok_or_else(|| Error::invalid("this process cannot be identified", "mount `/proc`"))?;
        let lock = lock().map_err(|cause| {
            let problem = format!("cannot write to `{}`: {cause}", host::cache_dir().display());
            Error::invalid(problem, "set `RIGHTSIZE_CACHE_DIR` to a directory that is writable")
        })?;
        if !self.record_path().exists() {
            let record = Record {
                pid: owner.pid,
                started_iso: humantime::format_rfc3339_seconds(owner.started).to_string(),
                backend: connection.name_in_ledger().to_owned(),
                endpoint: connection.backend.endpoint(),
                stamp: Some(owner.stamp.clone()),
                namespace: pid_namespace(),
                machine: Some(machine()),
            };
            json::write(&self.record_path(), &record)?;
        }
        if matches!(self.owner, LedgerOwner::Run) {
            let directory = Run::directory_of(&self.id);
            host::create_private(&directory).map_err(Error::io("create", &directory))?;
        }
        CLEANUP.exit.install();
        if matches!(self.owner, LedgerOwner::Process | LedgerOwner::Run)
            && settings().reaper == Reaper::Keeper
        {
            CLEANUP.keepers.ensure(&self.id, &owner, connection)?;
        }
        Ok(lock)
    }

    /// Takes out something that is gone. A failure costs only a needless removal later.
    pub(crate) fn remove(&self, kind: Kind, name: &str) {
        let Ok(_lock) = lock() else { return };
        let mut names = self.names(kind);
        let Some(index) = names.iter().position(|listed| listed == name) else { return };
        names.remove(index);
        let path = self.path(kind.extension());
        let _ = if names.is_empty() {
            fs::remove_file(path)
        } else {
            host::write_atomically(&path, (names.join("\n") + "\n").as_bytes())
        };
        // A run's record also stands for its directory, and goes only with that.
        if !Run::directory_of(&self.id).exists() {
            self.discard_if_empty();
        }
    }

    /// Moves a line to another ledger, so that at no moment neither has it.
    pub(crate) fn hand_over(
        &self,
        new_holder: &Self,
        connection: &Connection,
        kind: Kind,
        name: &str,
    ) -> Result<()> {
        if self.id != new_holder.id {
            new_holder.add(connection, kind, name)?;
            self.remove(kind, name);
        }
        Ok(())
    }

    pub(super) fn discard_if_empty(&self) {
        if self.entries().is_empty() {
            for extension in Kind::ALL.map(Kind::extension).into_iter().chain(["json"]) {
                let _ = fs::remove_file(self.path(extension));
            }
        }
    }

    fn path(&self, extension: &str) -> PathBuf {
        directory().join(format!("{}.{extension}", self.id))
    }
}

fn runner_or_this_process() -> Option<Process> {
    context().runner().cloned().or_else(Process::current)
}

pub(super) fn directory() -> PathBuf {
    host::cache_dir().join("runs")
}

/// One lock for all ledgers: each edit takes microseconds, and no lock files pile up.
pub(super) fn lock() -> io::Result<Lock> {
    Lock::acquire(&host::cache_dir().join("runs.lock"))
}
