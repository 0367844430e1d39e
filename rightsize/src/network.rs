use std::collections::HashSet;
use std::fmt::{self, Debug};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rightsize_backends::host::Lock;

use crate::cleanup::{Kind, Ledger};
use crate::connection::Connection;
use crate::engine::{self, lock};
use crate::run::{self, Run};
use crate::scope::Scope;
use crate::{BoxError, Error, Resource, Result, start};

/// A private network, on which containers reach each other by name.
///
/// It is created when its first member starts, and removed with its last clone and member.
#[derive(Clone)]
pub struct Network(Arc<Inner>);

struct Inner {
    name: String,
    state: Mutex<State>,
    /// Held while the backend creates or removes it.
    operation: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    created: bool,
    closed: bool,
    shared: bool,
    /// The ledger that has taken it over, so that this process never removes it.
    heir: Option<Ledger>,
    /// Where processes that share it leave their locks.
    locks: Option<PathBuf>,
    members: usize,
    aliases: HashSet<String>,
}

impl Network {
    /// Names a network. Nothing is created until a container joins it.
    pub fn new() -> Self {
        Self::named(format!("rz-net-{}", run::random_hex(8)), State::default())
    }

    fn named(name: String, state: State) -> Self {
        Self(Arc::new(Inner { name, state: Mutex::new(state), operation: Default::default() }))
    }

    /// Its name on the backend.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The address at which members reach `alias`, whether or not that has started: `alias:port`.
    pub fn resolve(&self, alias: impl AsRef<str>, port: u16) -> String {
        format!("{}:{port}", alias.as_ref())
    }

    /// Removes the network once its members are gone, and lets no more join.
    ///
    /// It does nothing the second time, nor to a `#[shared]` network.
    pub async fn close(&self) -> Result<()> {
        {
            let mut state = lock(&self.0.state);
            state.closed |= !state.shared;
        }
        let network = self.clone();
        engine::finish(async move { network.0.release_if_closed().await }).await
    }

    /// Claims the aliases, and creates the network if this is its first member.
    pub(crate) async fn join(
        &self,
        connection: &'static Connection,
        aliases: &[String],
    ) -> Result<Membership> {
        if lock(&self.0.state).closed {
            let problem = format!("network `{}` has been closed", self.name());
            return Err(Error::invalid(problem, "close it only after its last member has started"));
        }
        lock(&self.0.state).members += 1;
        let mut membership = Membership { network: self.clone(), aliases: Vec::new() };
        for alias in aliases {
            membership.aliases.push(self.claim(alias)?);
        }
        let network = self.clone();
        engine::finish(async move { network.0.create(connection).await }).await?;
        Ok(membership)
    }

    fn claim(&self, alias: &str) -> Result<(String, Option<Lock>)> {
        let in_use = || Error::AliasInUse { alias: alias.to_owned(), network: self.name().into() };
        let (mut state, key) = (lock(&self.0.state), alias.to_lowercase());
        if state.aliases.contains(&key) {
            return Err(in_use());
        }
        let mut claim = None;
        if let Some(path) = state.locks.as_ref().map(|locks| self.0.alias_file(locks, &key)) {
            claim = Lock::try_acquire(&path).map_err(Error::io("lock", &path))?;
            if claim.is_none() || path.metadata().is_ok_and(|file| file.len() > 0) {
                return Err(in_use());
            }
        }
        state.aliases.insert(key.clone());
        Ok((key, claim))
    }

    pub(crate) fn set_shared(&self, shared: bool) {
        lock(&self.0.state).shared = shared;
    }

    /// Leaves its removal to the end of the run, which other processes may then join it in.
    pub(crate) fn give_to_run(&self, connection: &Connection, run: &Run) -> Result<()> {
        if lock(&self.0.state).heir.is_none() {
            self.spare(connection, &Ledger::of_run(run))?;
        }
        lock(&self.0.state).locks = Some(run.directory());
        Ok(())
    }

    pub(crate) fn spare(&self, connection: &Connection, heir: &Ledger) -> Result<()> {
        let holder = lock(&self.0.state).heir.clone().unwrap_or_else(Ledger::of_process);
        holder.hand_over(heir, connection, Kind::Network, self.name())?;
        lock(&self.0.state).heir = Some(heir.clone());
        Ok(())
    }
}

impl Inner {
    async fn create(&self, connection: &'static Connection) -> Result<()> {
        let _operation = self.operation.lock().await;
        let (spared, locks) = match &*lock(&self.state) {
            state if state.created => return Ok(()),
            state => (state.heir.is_some(), state.locks.clone()),
        };
        if !spared {
            Ledger::of_process().add(connection, Kind::Network, &self.name)?;
        }
        let _lock = match locks {
            Some(locks) => Some(engine::lock_file(locks.join(&self.name)).await?),
            None => None,
        };
        let created = connection.backend.create_network(&self.name, &start::run_labels()).await;
        if created.is_err() && !spared {
            let _ = remove(self.name.clone()).await;
        }
        created.map_err(|failure| connection.failed("create a network", failure))?;
        lock(&self.state).created = true;
        Ok(())
    }

    async fn release_if_closed(&self) -> Result<()> {
        let _operation = self.operation.lock().await;
        let due = match &mut *lock(&self.state) {
            state if state.closed && state.members == 0 => state.take_for_removal(),
            _ => false,
        };
        if due { remove(self.name.clone()).await } else { Ok(()) }
    }

    /// It is locked while a test's container has the alias, and not empty once a shared one has.
    fn alias_file(&self, locks: &std::path::Path, alias: &str) -> PathBuf {
        locks.join(format!("{}.{alias}", self.name))
    }
}

impl State {
    fn take_for_removal(&mut self) -> bool {
        self.heir.is_none() && std::mem::take(&mut self.created)
    }
}

async fn remove(name: String) -> Result<()> {
    let connection = Connection::get().await?;
    let removed = connection.backend.remove_network(&name).await;
    removed.map_err(|failure| connection.failed(format!("remove network `{name}`"), failure))?;
    Ledger::of_process().remove(Kind::Network, &name);
    Ok(())
}

impl Drop for Inner {
    fn drop(&mut self) {
        if lock(&self.state).take_for_removal() {
            // On failure it stays in the ledger, for the keeper.
            engine::block(remove(self.name.clone()));
        }
    }
}

/// A container's place on a network.
pub(crate) struct Membership {
    pub(crate) network: Network,
    aliases: Vec<(String, Option<Lock>)>,
}

impl Membership {
    /// Keeps the aliases taken after this process has ended.
    pub(crate) fn give_to_run(&self, connection: &Connection, run: &Run) -> Result<()> {
        self.network.give_to_run(connection, run)?;
        self.aliases.iter().try_for_each(|(alias, _)| {
            let path = self.network.0.alias_file(&run.directory(), alias);
            fs::write(&path, "shared").map_err(Error::io("write", &path))
        })
    }

    /// Like dropping, but also waits for the network's removal if that is now due.
    pub(crate) async fn leave(self) -> Result<()> {
        let Network(inner) = self.network.clone();
        drop(self);
        if Arc::strong_count(&inner) == 1 {
            lock(&inner.state).closed = true;
        }
        inner.release_if_closed().await
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut state = lock(&self.network.0.state);
        state.members -= 1;
        for (alias, _claim) in self.aliases.drain(..) {
            state.aliases.remove(&alias);
        }
    }
}

impl Resource for Network {
    type Handle = Self;

    async fn start(self) -> Result<Self, BoxError> {
        if let Some(scope) = Scope::current() {
            scope.add_network(self.clone());
        }
        Ok(self)
    }

    async fn stop(network: &Self) -> Result<(), BoxError> {
        Ok(network.close().await?)
    }

    fn identity(&self) -> Result<Option<String>, BoxError> {
        Ok(Some(String::new()))
    }

    async fn save(network: &Self) -> Result<String, BoxError> {
        let connection = Connection::get().await?;
        if let Some(run) = Run::current(connection) {
            network.give_to_run(connection, &run)?;
        }
        Ok(network.name().to_owned())
    }

    async fn adopt(self, saved: &str) -> Result<Self, BoxError> {
        let run = Run::current(Connection::get().await?).ok_or("there is no run to share it")?;
        let (heir, locks) = (Some(Ledger::of_run(&run)), Some(run.directory()));
        Self::named(saved.to_owned(), State { heir, locks, ..State::default() }).start().await
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::new()
    }
}

impl Debug for Network {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Network").field(&self.name()).finish()
    }
}
