//! A fork, before and after its start.

use std::fmt::{self, Debug};
use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rightsize_backends::Failure;

use super::support::address;
use crate::scope::Scope;
use crate::settings::settings;
use crate::timings::{self, Phase};
use crate::{BoxError, Container, Resource, Result, engine};

/// A paused server would keep a fork waiting for ever.
const FORK_LIMIT: Duration = Duration::from_secs(120);

/// A SQL server that hands out private copies of its database.
pub(super) trait Forkable: Deref<Target = Container> + Debug + Send + Sync {
    fn port(&self) -> u16;

    fn url_at(&self, address: &str, database: &str) -> String;

    /// Runs on the engine.
    fn copy(&self) -> Copying;

    fn url_of(&self, database: &str) -> String {
        self.url_at(&address(self, self.port()), database)
    }

    fn internal_url_of(&self, database: &str) -> Result<String> {
        Ok(self.url_at(&self.internal_addr(self.port())?, database))
    }
}

/// Gives a copy's name and its lease.
pub(super) type Copying = BoxFuture<'static, io::Result<(String, Lease)>>;

/// Removes a copy when it is dropped.
pub(super) type Lease = Arc<dyn Send + Sync>;

/// A private copy of a SQL server's database that has yet to be made.
#[derive(Clone, Debug)]
#[must_use = "nothing is copied until `start` is awaited, or a fixture starts it"]
pub struct Fork(Arc<dyn Forkable>);

/// A private database on a Postgres, MySQL or MariaDB server, which it keeps alive.
///
/// Dropping its last clone has it removed, which ends any connections to it.
#[derive(Clone)]
pub struct Database {
    name: String,
    /// `None` for a shared one that another process made.
    _lease: Option<Lease>,
    server: Arc<dyn Forkable>,
}

impl Fork {
    pub(super) fn of(server: impl Forkable + 'static) -> Self {
        Self(Arc::new(server))
    }

    /// Makes the copy.
    pub async fn start(self) -> Result<Database> {
        let Self(server) = self;
        let instance = server.instance();
        instance.ensure_present()?;
        let copy = server.copy();
        let copy = engine::finish(async {
            let copied = tokio::time::timeout(settings().scaled(FORK_LIMIT), copy).await;
            copied.unwrap_or_else(|_| Err(io::Error::other("the server does not answer")))
        });
        let account = Scope::current().and_then(|scope| scope.fixture).unwrap_or("fork");
        match timings::measure(account, Phase::Start, copy).await {
            Ok((name, lease)) => Ok(Database { name, _lease: Some(lease), server }),
            Err(error) => {
                instance.ensure_running().await?;
                Err(instance.blame("fork the database of", Failure::from(error)))
            }
        }
    }
}

impl Resource for Fork {
    type Handle = Database;

    async fn start(self) -> Result<Database, BoxError> {
        Ok(Self::start(self).await?)
    }

    fn identity(&self) -> Result<Option<String>, BoxError> {
        Ok(Some(self.0.name().to_owned()))
    }

    async fn save(database: &Database) -> Result<String, BoxError> {
        Ok(database.name.clone())
    }

    async fn adopt(self, saved: &str) -> Result<Database, BoxError> {
        Ok(Database { name: saved.to_owned(), _lease: None, server: self.0 })
    }
}

impl Database {
    /// Its name on the server.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The URL for the test.
    pub fn url(&self) -> String {
        self.server.url_of(&self.name)
    }

    /// The URL for other members of the server's network.
    pub fn internal_url(&self) -> Result<String> {
        self.server.internal_url_of(&self.name)
    }
}

impl Debug for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Database").field(&self.name).finish()
    }
}
