//! Handing out forks, and taking them back.
//!
//! Renaming a database's tables takes MySQL a third as long as creating them. So a recycled fork keeps
//! its name, and what shuts the last test out is that each test has an account of its own.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::timeout;

use super::client::Client;
use super::template::TEMPLATE;
use crate::modules::support::{new_fork_name, random_hex};
use crate::{ExitDelay, scale_timeout};

const REMOVAL_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Forks {
    client: Client,
    /// Of the forks that this process has handed out.
    accounts: Mutex<HashMap<String, String>>,
}

impl Forks {
    pub(super) fn new(client: Client) -> Self {
        Self { client, accounts: Mutex::default() }
    }

    /// `None` if the fork's URL has the server's own login.
    pub(super) fn account_of(&self, fork: &str) -> Option<String> {
        self.accounts().get(fork).cloned()
    }

    /// Gives the name of a new fork.
    pub(super) async fn create(self: &Arc<Self>) -> io::Result<String> {
        let account = format!("rz_user_{}", random_hex());
        // In a task, since only its end tells which fork to remove if the caller has given up.
        let recycled = tokio::spawn(Arc::clone(self).recycle(account.clone())).await?;
        let fork = match recycled {
            Some(fork) => fork,
            None => self.load(account).await?,
        };
        Ok(fork.into_name())
    }

    /// Keeps a fork for recycling if it is fit for that, and removes it if not.
    pub(super) async fn take_back(&self, fork: &str) -> io::Result<()> {
        self.accounts().remove(fork);
        run_script(&self.client, &["take_back", fork]).await.map(drop)
    }

    pub(super) async fn remove(&self, fork: &str) -> io::Result<()> {
        self.accounts().remove(fork);
        run_script(&self.client, &["remove", fork]).await.map(drop)
    }

    /// Whatever goes wrong here, a load is the remedy, and says what is wrong if it fails too.
    async fn recycle(self: Arc<Self>, account: String) -> Option<NewFork> {
        let printed = run_script(&self.client, &["recycle", "", &account]).await.ok()?;
        let name = printed.lines().next()?.to_owned();
        self.accounts().insert(name.clone(), account);
        Some(NewFork { forks: self, name })
    }

    async fn load(self: &Arc<Self>, account: String) -> io::Result<NewFork> {
        let fork = NewFork { forks: Arc::clone(self), name: new_fork_name() };
        let name = &fork.name;
        let prelude = format!("create database {name}; use {name}");
        if let Err(error) = self.client.load(&prelude, TEMPLATE).await {
            // The load's error is the one to report.
            let _ = self.remove(&fork.into_name()).await;
            return Err(error);
        }
        // Without this it is a whole fork all the same, and is removed after its test.
        if run_script(&self.client, &["enrol", name, &account]).await.is_ok() {
            self.accounts().insert(name.clone(), account);
        }
        Ok(fork)
    }

    fn accounts(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Removes the used forks that a restored server has of its original's template.
pub(super) async fn discard_used(client: &Client) -> io::Result<()> {
    run_script(client, &["discard_used"]).await.map(drop)
}

/// MySQL wants TLS or RSA for a user's first login since its start, unless that comes over its Unix socket.
pub(super) async fn log_each_account_in(client: &Client) -> io::Result<()> {
    run_script(client, &["log_each_account_in"]).await.map(drop)
}

async fn run_script(client: &Client, arguments: &[&str]) -> io::Result<String> {
    // A checkout on Windows may have changed the script's line ends.
    client.run_shell(&include_str!("forks.sh").replace('\r', ""), arguments).await
}

/// A fork that nobody has been given yet. If nobody will be, this removes it in the background.
struct NewFork {
    forks: Arc<Forks>,
    name: String,
}

impl NewFork {
    fn into_name(mut self) -> String {
        std::mem::take(&mut self.name)
    }
}

impl Drop for NewFork {
    fn drop(&mut self) {
        if self.name.is_empty() {
            return;
        }
        let (forks, name, exit_delay) =
            (Arc::clone(&self.forks), self.name.clone(), ExitDelay::begin());
        tokio::spawn(async move {
            let _ = timeout(scale_timeout(REMOVAL_LIMIT), forks.remove(&name)).await;
            drop(exit_delay);
        });
    }
}
