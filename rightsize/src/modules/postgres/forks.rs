//! Handing out forks, and taking them back.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::client::Login;
use super::control::Control;
use super::recycling::{self, Husk};
use super::template::{self, TEMPLATE};
use super::{databases, removal};
use crate::modules::support::{is_refusal, new_fork_name};
use crate::{BoxError, ExitDelay};

/// How many forks are made at once, and how many removals run beside them.
const CONNECTIONS: usize = 8;

/// With more removals than this under way, new forks wait, so that old ones cannot pile up.
const BACKLOG_LIMIT: usize = 16;

/// How long a test's end waits for its fork to be set aside. The next test would otherwise make a copy.
const RETURN_PATIENCE: Duration = Duration::from_millis(100);

const REMOVAL_ATTEMPTS: usize = 3;
const REMOVAL_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Forks {
    pub(super) control: Control,
    creations: Semaphore,
    removals: Semaphore,
    /// How many removals have yet to end.
    backlog: watch::Sender<usize>,
}

impl Forks {
    pub(super) fn new(login: Login) -> Self {
        Self {
            control: Control::new(login),
            creations: Semaphore::new(CONNECTIONS),
            removals: Semaphore::new(CONNECTIONS),
            backlog: watch::Sender::new(0),
        }
    }

    /// Gives the name of a new fork.
    pub(super) async fn create(self: &Arc<Self>) -> Result<String, BoxError> {
        let _permit = self.creations.acquire().await;
        let _ = self.backlog.subscribe().wait_for(|&removals| removals <= BACKLOG_LIMIT).await;
        template::check(&self.control).await?;
        match self.recycle().await {
            Some(name) => Ok(name),
            None => Ok(self.copy().await?),
        }
    }

    pub(super) async fn take_back(self: &Arc<Self>, name: String) {
        let _ = timeout(RETURN_PATIENCE, self.remove_in_background(Removal::Retire(name))).await;
    }

    /// Whatever goes wrong here, a copy is the remedy, and says what is wrong if it fails too.
    async fn recycle(self: &Arc<Self>) -> Option<String> {
        let (husk, name) = (recycling::take(&self.control).await.ok()??, new_fork_name());
        let renewed = match recycling::renew(&self.control, &husk, &name).await {
            Ok(()) => self.open(&name).await,
            failed => failed,
        };
        let Husk(husk) = husk;
        self.remove_in_background(Removal::Drop(husk));
        if renewed.is_err() {
            self.remove_in_background(Removal::Drop(name));
            return None;
        }
        Some(name)
    }

    async fn copy(&self) -> io::Result<String> {
        let name = new_fork_name();
        databases::copy(&self.control, TEMPLATE, &name).await?;
        recycling::backdate(&self.control, &name).await;
        self.open(&name).await.map(|()| name)
    }

    async fn open(&self, name: &str) -> io::Result<()> {
        databases::inherit(&self.control, TEMPLATE, name, true).await
    }

    fn remove_in_background(self: &Arc<Self>, removal: Removal) -> JoinHandle<()> {
        let (forks, exit_delay) = (Arc::clone(self), ExitDelay::begin());
        self.backlog.send_modify(|removals| *removals += 1);
        tokio::spawn(async move {
            forks.remove(&removal).await;
            forks.backlog.send_modify(|removals| *removals -= 1);
            drop(exit_delay);
        })
    }

    async fn remove(&self, removal: &Removal) {
        let _permit = self.removals.acquire().await;
        let (Removal::Retire(name) | Removal::Drop(name)) = removal;
        for attempt in 1..=REMOVAL_ATTEMPTS {
            let outcome = match removal {
                Removal::Retire(_) => removal::retire(&self.control, name).await,
                Removal::Drop(_) => databases::remove(&self.control, name).await,
            };
            // Any other error means that the server is gone, and its forks with it.
            let Some(refusal) = outcome.err().filter(is_refusal) else { return };
            if attempt < REMOVAL_ATTEMPTS {
                sleep(REMOVAL_PAUSE).await;
            } else {
                // Past the test harness's capture, since no test is waiting for it.
                let _ = writeln!(io::stderr(), "rightsize: cannot remove fork `{name}`: {refusal}");
            }
        }
    }
}

enum Removal {
    /// A fork that a test has had.
    Retire(String),
    /// A database that nobody can be using.
    Drop(String),
}
