//! What containers have in common: a network or a volume.
//!
//! It is created for its first user, and removed once its last user and its last handle are gone.

use std::mem;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rightsize_backends::{Failure, Labels};

use super::reap::Remover;
use super::{Kind, Ledger};
use crate::Result;
use crate::context::{Connection, Run, context};
use crate::host::{self, lock, runtime};

pub(crate) struct Common {
    kind: Kind,
    pub(crate) name: String,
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
    users: usize,
    /// Containers that the backend may run for it.
    helpers: Vec<String>,
}

/// One container's use of it.
pub(crate) struct Usage(pub(crate) Arc<Common>);

impl Common {
    pub(crate) fn new(kind: Kind, name: String) -> Arc<Self> {
        Arc::new(Self { kind, name, state: Mutex::default(), operation: Default::default() })
    }

    /// One that another process has [given to the run](Self::give_to_run).
    pub(crate) fn of_run(kind: Kind, name: &str, run: &Run) -> Arc<Self> {
        let common = Self::new(kind, name.to_owned());
        let (handed_to, lock_directory) = (Some(Ledger::of_run(run)), Some(run.directory()));
        *lock(&common.state) = State { handed_to, lock_directory, ..State::default() };
        common
    }

    /// `None` if it has been closed.
    pub(crate) fn begin_use(self: &Arc<Self>) -> Option<Usage> {
        let mut state = lock(&self.state);
        (!state.is_closed).then(|| {
            state.users += 1;
            Usage(Arc::clone(self))
        })
    }

    /// Has the backend `create` it, unless that has been done. Runs on the I/O runtime.
    pub(crate) async fn ensure_created<Creation: Future<Output = Result<(), Failure>>>(
        &self,
        connection: &'static Connection,
        create: impl FnOnce(Labels) -> Creation,
    ) -> Result<()> {
        let _operation = self.operation.lock().await;
        if lock(&self.state).created_on.is_some() {
            return Ok(());
        }
        let is_ours = lock(&self.state).handed_to.is_none();
        if is_ours {
            Ledger::of_process().add(connection, self.kind, &self.name)?;
        }
        let _lock = match self.lock_directory() {
            Some(directory) => Some(host::lock_file(directory.join(&self.name)).await?),
            None => None,
        };
        let created = create(context().labels(connection, &self.name)).await;
        if created.is_err() && is_ours {
            let _ = remove(connection, self.kind, self.name.clone()).await;
        }
        created.map_err(|it| connection.failed(format!("create a {}", self.kind.noun()), it))?;
        lock(&self.state).created_on = Some(connection);
        Ok(())
    }

    /// Removes it once its users are gone, and lets no more begin, unless tests share it.
    pub(crate) async fn close(self: &Arc<Self>) -> Result<()> {
        {
            let mut state = lock(&self.state);
            state.is_closed |= !state.is_shared;
        }
        let common = Arc::clone(self);
        runtime::run_to_completion(async move { common.remove_if_closed_and_unused().await }).await
    }

    pub(crate) fn lock_directory(&self) -> Option<PathBuf> {
        lock(&self.state).lock_directory.clone()
    }

    pub(crate) fn mark_as_fixture(&self) {
        lock(&self.state).is_fixture = true;
    }

    /// Whether it is closed when its test ends, so that no other test can use it.
    pub(crate) fn is_one_tests(&self) -> bool {
        let state = lock(&self.state);
        state.is_fixture && !state.is_shared && state.handed_to.is_none()
    }

    pub(crate) fn is_created(&self) -> bool {
        lock(&self.state).created_on.is_some()
    }

    /// Keeps them in the ledger until it is removed.
    pub(crate) fn set_helpers(&self, connection: &Connection, helpers: Vec<String>) -> Result<()> {
        for name in &helpers {
            Ledger::of_process().add(connection, Kind::Container, name)?;
        }
        lock(&self.state).helpers = helpers;
        Ok(())
    }

    /// Whether other tests use it, in this process or in others.
    pub(crate) fn is_shared(&self) -> bool {
        let state = lock(&self.state);
        state.is_shared || state.lock_directory.is_some()
    }

    pub(crate) fn set_shared(&self, is_shared: bool) {
        lock(&self.state).is_shared = is_shared;
    }

    /// Leaves its removal to the end of the run, whose other processes may then use it.
    pub(crate) fn give_to_run(&self, connection: &Connection, run: &Run) -> Result<()> {
        if lock(&self.state).handed_to.is_none() {
            self.hand_over(connection, &Ledger::of_run(run))?;
        }
        lock(&self.state).lock_directory = Some(run.directory());
        Ok(())
    }

    /// Leaves its removal to whoever reaps this ledger.
    pub(crate) fn hand_over(&self, connection: &Connection, new_holder: &Ledger) -> Result<()> {
        let holder = lock(&self.state).handed_to.clone().unwrap_or_else(Ledger::of_process);
        holder.hand_over(new_holder, connection, self.kind, &self.name)?;
        lock(&self.state).handed_to = Some(new_holder.clone());
        Ok(())
    }

    async fn remove_if_closed_and_unused(&self) -> Result<()> {
        let _operation = self.operation.lock().await;
        let connection = {
            let mut state = lock(&self.state);
            if state.is_closed && state.users == 0 { state.take_for_removal() } else { None }
        };
        match connection {
            Some(connection) => self.removal(connection).await,
            None => Ok(()),
        }
    }

    fn removal(&self, connection: &'static Connection) -> impl Future<Output = Result<()>> + use<> {
        let (kind, name) = (self.kind, self.name.clone());
        let helpers = mem::take(&mut lock(&self.state).helpers);
        async move {
            for helper in helpers {
                remove(connection, Kind::Container, helper).await?;
            }
            remove(connection, kind, name).await
        }
    }
}

impl Drop for Common {
    fn drop(&mut self) {
        let connection = lock(&self.state).take_for_removal();
        if let Some(connection) = connection {
            // On failure it stays in the ledger, for the keeper.
            runtime::block_until_done(self.removal(connection));
        }
    }
}

impl State {
    /// The backend to remove it from, if that is for this process to do. It is given only once.
    fn take_for_removal(&mut self) -> Option<&'static Connection> {
        if self.handed_to.is_some() { None } else { self.created_on.take() }
    }
}

impl Usage {
    /// Like dropping, but also waits for the removal if that is now due.
    pub(crate) async fn end(self) -> Result<()> {
        let common = Arc::clone(&self.0);
        drop(self);
        let has_no_other_handle = Arc::strong_count(&common) == 1;
        lock(&common.state).is_closed |= has_no_other_handle;
        common.remove_if_closed_and_unused().await
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        lock(&self.0.state).users -= 1;
    }
}

async fn remove(connection: &Connection, kind: Kind, name: String) -> Result<()> {
    let removed = Remover::Backend(Arc::clone(&connection.backend)).remove(kind, &name).await;
    removed.map_err(|it| connection.failed(format!("remove {} `{name}`", kind.noun()), it))?;
    Ledger::of_process().remove(kind, &name);
    Ok(())
}
