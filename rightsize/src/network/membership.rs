//! A container's place on a network, and the aliases that it holds there.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::Network;
use crate::cleanup::Usage;
use crate::context::{Connection, Run};
use crate::host::{Events, Lock, lock};
use crate::{Error, Result};

pub(crate) struct Membership {
    pub(crate) usage: Usage,
    pub(crate) aliases: Vec<Alias>,
    pub(crate) network_events: Arc<Events>,
}

/// Dropping it frees the alias.
pub(crate) struct Alias {
    lowercase: String,
    /// In the run's directory. It is locked while a test's container has the alias, and not empty
    /// once a shared one has.
    file_name: PathBuf,
    held_here: Arc<Mutex<HashSet<String>>>,
    /// Keeps other processes from taking it, on a network that they share.
    _lock: Option<Lock>,
}

impl Network {
    /// Claims the aliases, and creates the network if this is its first member.
    pub(crate) async fn join(
        &self,
        connection: &'static Connection,
        aliases: &[String],
    ) -> Result<Membership> {
        let usage = self.begin_use()?;
        let aliases = aliases.iter().map(|alias| self.claim(alias)).collect::<Result<_>>()?;
        self.ensure_created(connection).await?;
        Ok(Membership { usage, aliases, network_events: Arc::clone(&self.events) })
    }

    fn claim(&self, alias: &str) -> Result<Alias> {
        let in_use = || Error::AliasInUse { alias: alias.to_owned(), network: self.name().into() };
        let (mut held, lowercase) = (lock(&self.aliases), alias.to_lowercase());
        if held.contains(&lowercase) {
            return Err(in_use());
        }
        let file_name = PathBuf::from(format!("{}.{lowercase}", self.name()));
        let mut file_lock = None;
        if let Some(directory) = self.common.lock_directory() {
            let path = directory.join(&file_name);
            file_lock = Lock::try_acquire(&path).map_err(Error::io("lock", &path))?;
            if file_lock.is_none() || path.metadata().is_ok_and(|file| file.len() > 0) {
                return Err(in_use());
            }
        }
        held.insert(lowercase.clone());
        Ok(Alias { lowercase, file_name, held_here: Arc::clone(&self.aliases), _lock: file_lock })
    }
}

impl Alias {
    /// Keeps it taken after this process has ended.
    pub(crate) fn give_to_run(&self, run: &Run) -> Result<()> {
        let path = run.directory().join(&self.file_name);
        fs::write(&path, "shared").map_err(Error::io("write", &path))
    }
}

impl Drop for Alias {
    fn drop(&mut self) {
        lock(&self.held_here).remove(&self.lowercase);
    }
}
