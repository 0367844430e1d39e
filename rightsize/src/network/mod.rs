//! Private networks, and who removes them.

mod membership;

use std::collections::HashSet;
use std::fmt::{self, Debug};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub(crate) use self::membership::Membership;
use crate::Result;
use crate::cleanup::{Kind, Ledger};
use crate::context::{Connection, Run, context};
use crate::host::{self, lock, runtime};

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
    /// The backend that has it, once it has been created.
    created_on: Option<&'static Connection>,
    is_closed: bool,
    is_fixture: bool,
    is_shared: bool,
    /// The ledger that has taken it over, so that this process never removes it.
    handed_to: Option<Ledger>,
    /// Where processes that share it leave their locks.
    lock_directory: Option<PathBuf>,
    members: usize,
    aliases: HashSet<String>,
}

impl Network {
    /// Names a network. Nothing is created until a container joins it.
    pub fn new() -> Self {
        Self::named(format!("rz-net-{}", host::random_hex(8)), State::default())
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
            if !state.is_shared {
                state.is_closed = true;
            }
        }
        let network = self.clone();
        runtime::run_to_completion(async move { network.0.remove_if_closed_and_empty().await })
            .await
    }

    /// A network that another process has [given to the run](Self::give_to_run).
    pub(crate) fn of_run(name: &str, run: &Run) -> Self {
        let (handed_to, lock_directory) = (Some(Ledger::of_run(run)), Some(run.directory()));
        Self::named(name.to_owned(), State { handed_to, lock_directory, ..State::default() })
    }

    pub(crate) fn mark_as_fixture(&self) {
        lock(&self.0.state).is_fixture = true;
    }

    /// Whether it is closed when its test ends, so that no other test can join it.
    pub(crate) fn is_one_tests(&self) -> bool {
        let state = lock(&self.0.state);
        state.is_fixture && !state.is_shared && state.handed_to.is_none()
    }

    pub(crate) fn set_shared(&self, is_shared: bool) {
        lock(&self.0.state).is_shared = is_shared;
    }

    /// Leaves its removal to the end of the run, whose other processes may then join it.
    pub(crate) fn give_to_run(&self, connection: &Connection, run: &Run) -> Result<()> {
        if lock(&self.0.state).handed_to.is_none() {
            self.hand_over(connection, &Ledger::of_run(run))?;
        }
        lock(&self.0.state).lock_directory = Some(run.directory());
        Ok(())
    }

    /// Leaves its removal to whoever reaps this ledger.
    pub(crate) fn hand_over(&self, connection: &Connection, new_holder: &Ledger) -> Result<()> {
        let holder = lock(&self.0.state).handed_to.clone().unwrap_or_else(Ledger::of_process);
        holder.hand_over(new_holder, connection, Kind::Network, self.name())?;
        lock(&self.0.state).handed_to = Some(new_holder.clone());
        Ok(())
    }
}

impl Inner {
    async fn create(&self, connection: &'static Connection) -> Result<()> {
        let _operation = self.operation.lock().await;
        let (is_ours, lock_directory) = {
            let state = lock(&self.state);
            if state.created_on.is_some() {
                return Ok(());
            }
            (state.handed_to.is_none(), state.lock_directory.clone())
        };
        if is_ours {
            Ledger::of_process().add(connection, Kind::Network, &self.name)?;
        }
        let _lock = match lock_directory {
            Some(directory) => Some(host::lock_file(directory.join(&self.name)).await?),
            None => None,
        };
        let labels = context().labels(connection, &self.name);
        let created = connection.backend.create_network(&self.name, &labels).await;
        if created.is_err() && is_ours {
            let _ = remove(connection, self.name.clone()).await;
        }
        created.map_err(|failure| connection.failed("create a network", failure))?;
        lock(&self.state).created_on = Some(connection);
        Ok(())
    }

    async fn remove_if_closed_and_empty(&self) -> Result<()> {
        let _operation = self.operation.lock().await;
        let connection = {
            let mut state = lock(&self.state);
            if state.is_closed && state.members == 0 { state.take_for_removal() } else { None }
        };
        match connection {
            Some(connection) => remove(connection, self.name.clone()).await,
            None => Ok(()),
        }
    }
}

impl State {
    /// The backend to remove it from, if that is for this process to do. It is given only once.
    fn take_for_removal(&mut self) -> Option<&'static Connection> {
        if self.handed_to.is_some() { None } else { self.created_on.take() }
    }
}

async fn remove(connection: &Connection, name: String) -> Result<()> {
    let removed = connection.backend.remove_network(&name).await;
    removed.map_err(|failure| connection.failed(format!("remove network `{name}`"), failure))?;
    Ledger::of_process().remove(Kind::Network, &name);
    Ok(())
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(connection) = lock(&self.state).take_for_removal() {
            // On failure it stays in the ledger, for the keeper.
            runtime::block_until_done(remove(connection, self.name.clone()));
        }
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
