//! A container's place on a network, and the aliases that it holds there.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Network;
use crate::context::{Connection, Run};
use crate::host::{Lock, lock, runtime};
use crate::{Error, Result};

/// Dropping it frees the aliases.
pub(crate) struct Membership {
    pub(crate) network: Network,
    aliases: Vec<Alias>,
}

struct Alias {
    lowercase: String,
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
        if lock(&self.0.state).is_closed {
            let problem = format!("network `{}` has been closed", self.name());
            return Err(Error::invalid(problem, "close it only after its last member has started"));
        }
        lock(&self.0.state).members += 1;
        let mut membership = Membership { network: self.clone(), aliases: Vec::new() };
        for alias in aliases {
            membership.aliases.push(self.claim(alias)?);
        }
        let network = self.clone();
        runtime::run_to_completion(async move { network.0.create(connection).await }).await?;
        Ok(membership)
    }

    fn claim(&self, alias: &str) -> Result<Alias> {
        let in_use = || Error::AliasInUse { alias: alias.to_owned(), network: self.name().into() };
        let (mut state, lowercase) = (lock(&self.0.state), alias.to_lowercase());
        if state.aliases.contains(&lowercase) {
            return Err(in_use());
        }
        let mut file_lock = None;
        if let Some(directory) = &state.lock_directory {
            let path = self.alias_file(directory, &lowercase);
            file_lock = Lock::try_acquire(&path).map_err(Error::io("lock", &path))?;
            if file_lock.is_none() || path.metadata().is_ok_and(|file| file.len() > 0) {
                return Err(in_use());
            }
        }
        state.aliases.insert(lowercase.clone());
        Ok(Alias { lowercase, _lock: file_lock })
    }

    /// It is locked while a test's container has the alias, and not empty once a shared one has.
    fn alias_file(&self, lock_directory: &Path, alias: &str) -> PathBuf {
        lock_directory.join(format!("{}.{alias}", self.name()))
    }
}

impl Membership {
    /// Keeps the aliases taken after this process has ended.
    pub(crate) fn give_to_run(&self, connection: &Connection, run: &Run) -> Result<()> {
        self.network.give_to_run(connection, run)?;
        self.aliases.iter().try_for_each(|alias| {
            let path = self.network.alias_file(&run.directory(), &alias.lowercase);
            fs::write(&path, "shared").map_err(Error::io("write", &path))
        })
    }

    /// Like dropping, but also waits for the network's removal if that is now due.
    pub(crate) async fn leave(self) -> Result<()> {
        let Network(inner) = self.network.clone();
        drop(self);
        let has_no_other_handle = Arc::strong_count(&inner) == 1;
        if has_no_other_handle {
            lock(&inner.state).is_closed = true;
        }
        inner.remove_if_closed_and_empty().await
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut state = lock(&self.network.0.state);
        state.members -= 1;
        for alias in self.aliases.drain(..) {
            state.aliases.remove(&alias.lowercase);
        }
    }
}
