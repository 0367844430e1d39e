//! Handing out forks, while spares are made and used forks dropped in the background.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, watch};

use super::client::{Client, Login};
use super::server::control_database;
use super::{removal, template};
use crate::modules::support::is_refusal;
use crate::{BoxError, Error, ExitDelay};

/// How many forks are claimed at once, and how many background jobs run beside them.
const CONNECTIONS: usize = 8;

/// How many spares one process has in the making.
const SPARES_AT_ONCE: usize = 2;

/// With more jobs than this still to send, new forks wait, so that old ones cannot pile up.
const BACKLOG_LIMIT: usize = 16;

const REMOVAL_ATTEMPTS: usize = 3;
const REMOVAL_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Forks {
    pub(super) login: Login,
    idle_clients: Mutex<Vec<Client>>,
    claims: Semaphore,
    jobs: Semaphore,
    spares: Arc<Semaphore>,
    /// How many background jobs have yet to be sent to the server.
    backlog: watch::Sender<usize>,
}

/// Counts a job in the backlog, and keeps the process from exiting without it.
struct UnsentJob {
    backlog: watch::Sender<usize>,
    _exit_delay: ExitDelay,
}

impl Forks {
    pub(super) fn new(login: Login) -> Self {
        Self {
            login,
            idle_clients: Mutex::default(),
            claims: Semaphore::new(CONNECTIONS),
            jobs: Semaphore::new(CONNECTIONS),
            spares: Arc::new(Semaphore::new(SPARES_AT_ONCE)),
            backlog: watch::Sender::new(0),
        }
    }

    /// Gives the name of a fork that is now ours, and has a spare made for the next test.
    pub(super) async fn claim(self: &Arc<Self>) -> Result<String, BoxError> {
        let _permit = self.claims.acquire().await;
        let _ = self.backlog.subscribe().wait_for(|&unsent| unsent <= BACKLOG_LIMIT).await;
        let name = loop {
            if let Some(name) = self.run(|_| template::claim_spare(), None).await?.pop() {
                break name;
            }
            self.run(template::create_spare, None).await?;
        };
        if name == template::CRASHED {
            let problem = "the server has crashed, and its recovery has emptied the unlogged tables \
                           that forks copy";
            let hint =
                "give a test that kills the server or one of its processes a server of its own";
            return Err(Error::invalid(problem, hint).into());
        }
        if let Ok(spare_permit) = Arc::clone(&self.spares).try_acquire_owned() {
            self.spawn(move |forks, unsent| async move {
                // The next claim makes one itself, and reports what is wrong.
                let _ = forks.run(template::create_spare, Some(unsent)).await;
                drop(spare_permit);
            });
        }
        Ok(name)
    }

    pub(super) fn remove_in_background(self: &Arc<Self>, name: String) {
        self.spawn(move |forks, unsent| async move {
            let mut outcome = forks.remove(&name, unsent).await;
            for _ in 1..REMOVAL_ATTEMPTS {
                if outcome.as_ref().is_err_and(is_refusal) {
                    let unsent = UnsentJob::new(&forks.backlog);
                    tokio::time::sleep(REMOVAL_PAUSE).await;
                    outcome = forks.remove(&name, unsent).await;
                }
            }
            // Any other error means that the server is gone, and its forks with it.
            if let Err(error) = outcome
                && is_refusal(&error)
            {
                // Past the test harness's capture, since no test is waiting for it.
                let _ = writeln!(io::stderr(), "rightsize: cannot remove fork `{name}`: {error}");
            }
        });
    }

    async fn remove(&self, name: &str, unsent: UnsentJob) -> io::Result<()> {
        if !self.run(|_| removal::obstacles(name), None).await?.is_empty() {
            removal::clear_obstacles(&self.login, name).await?;
        }
        self.run(|client| template::remove(client, name), Some(unsent)).await.map(drop)
    }

    fn spawn<Job>(self: &Arc<Self>, job: impl FnOnce(Arc<Self>, UnsentJob) -> Job)
    where
        Job: Future<Output = ()> + Send + 'static,
    {
        let (forks, job) = (Arc::clone(self), job(Arc::clone(self), UnsentJob::new(&self.backlog)));
        tokio::spawn(async move {
            let _permit = forks.jobs.acquire().await;
            job.await;
        });
    }

    async fn run(
        &self,
        sql: impl Fn(&Client) -> String,
        mut unsent: Option<UnsentJob>,
    ) -> io::Result<Vec<String>> {
        loop {
            let idle = self.idle_clients.lock().await.pop();
            let was_idle = idle.is_some();
            let mut client = match idle {
                Some(client) => client,
                None => {
                    Client::connect(&self.login, control_database(&self.login.database)).await?
                }
            };
            let sent = client.send_query(&sql(&client)).await;
            drop(unsent.take());
            match sent.and(client.rows().await) {
                Ok(rows) => {
                    self.idle_clients.lock().await.push(client);
                    return Ok(rows);
                }
                // The server may have restarted since.
                Err(_) if was_idle => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl UnsentJob {
    fn new(backlog: &watch::Sender<usize>) -> Self {
        backlog.send_modify(|unsent| *unsent += 1);
        Self { backlog: backlog.clone(), _exit_delay: ExitDelay::begin() }
    }
}

/// The job has been sent, and the server runs it to its end whatever becomes of this process.
impl Drop for UnsentJob {
    fn drop(&mut self) {
        self.backlog.send_modify(|unsent| *unsent -= 1);
    }
}
