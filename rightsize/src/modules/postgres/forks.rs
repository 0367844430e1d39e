//! Handing out forks, while spares are made and used forks dropped in the background.

use std::io;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use super::client::{Client, Login};
use super::server::control_database;
use super::template;
use crate::cleanup;
use crate::engine::{self, lock};

/// How many forks are claimed at once, and how many chores run beside them.
const CONNECTIONS: usize = 8;

/// How many spares one process has in the making.
const SPARES_AT_ONCE: usize = 2;

/// With more removals than this still to send, new forks wait, so that old ones cannot pile up.
const BACKLOG_LIMIT: usize = 16;

/// How long an exiting process waits for its chores to reach the server.
const EXIT_LIMIT: Duration = Duration::from_secs(5);

/// The chores of all servers that have yet to be sent.
static UNSENT: LazyLock<watch::Sender<usize>> = LazyLock::new(|| {
    cleanup::at_exit(|| {
        engine::block(async { tokio::time::timeout(EXIT_LIMIT, at_most(&UNSENT, 0)).await });
    });
    watch::Sender::new(0)
});

pub(super) struct Forks {
    pub(super) login: Login,
    idle: Mutex<Vec<Client>>,
    claims: Semaphore,
    chores: Semaphore,
    spares: Arc<Semaphore>,
    unsent: watch::Sender<usize>,
}

/// A fork, whose removal is queued on drop.
pub(super) struct Claimed {
    pub(super) name: String,
    forks: Arc<Forks>,
}

impl Forks {
    pub(super) fn new(login: Login) -> Self {
        Self {
            login,
            idle: Mutex::default(),
            claims: Semaphore::new(CONNECTIONS),
            chores: Semaphore::new(CONNECTIONS),
            spares: Arc::new(Semaphore::new(SPARES_AT_ONCE)),
            unsent: watch::Sender::new(0),
        }
    }

    /// Runs on the engine.
    pub(super) async fn claim(self: Arc<Self>) -> io::Result<Claimed> {
        let _turn = self.claims.acquire().await;
        at_most(&self.unsent, BACKLOG_LIMIT).await;
        let name = loop {
            if let Some(name) = self.run(|_| template::claim_spare(), ()).await?.pop() {
                break name;
            }
            self.run(template::create_spare, ()).await?;
        };
        if let Ok(making) = Arc::clone(&self.spares).try_acquire_owned() {
            self.queue(template::create_spare, making);
        }
        Ok(Claimed { name, forks: Arc::clone(&self) })
    }

    /// A chore that fails is left: the server is gone, or will be at the end of the run.
    fn queue(
        self: &Arc<Self>,
        sql: impl Fn(&Client) -> String + Send + Sync + 'static,
        until_done: impl Send + 'static,
    ) {
        let (forks, unsent) = (Arc::clone(self), [&UNSENT, &self.unsent].map(Counted::new));
        engine::spawn(async move {
            let _held = (forks.chores.acquire().await, until_done);
            if let Err(error) = forks.run(sql, unsent).await {
                tracing::debug!(%error, "cannot make or drop a fork");
            }
        });
    }

    async fn run(
        &self,
        sql: impl Fn(&Client) -> String,
        until_sent: impl Send,
    ) -> io::Result<Vec<String>> {
        let mut until_sent = Some(until_sent);
        loop {
            let idle = lock(&self.idle).pop();
            let was_idle = idle.is_some();
            let mut client = match idle {
                Some(client) => client,
                None => {
                    Client::connect(&self.login, control_database(&self.login.database)).await?
                }
            };
            let sent = client.send_query(&sql(&client)).await;
            drop(until_sent.take());
            match sent.and(client.rows().await) {
                Ok(rows) => {
                    lock(&self.idle).push(client);
                    return Ok(rows);
                }
                // The server may have restarted since.
                Err(_) if was_idle => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for Claimed {
    fn drop(&mut self) {
        let name = std::mem::take(&mut self.name);
        self.forks.queue(move |client| template::remove(client, &name), ());
    }
}

/// Adds one to a count for as long as it lives.
struct Counted(watch::Sender<usize>);

impl Counted {
    fn new(count: &watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

async fn at_most(count: &watch::Sender<usize>, limit: usize) {
    let _ = count.subscribe().wait_for(|&count| count <= limit).await;
}
