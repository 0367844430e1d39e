//! A fork, before and after its start.

use std::fmt::{self, Debug};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use rightsize_backends::Failure;

use super::Postgres;
use super::forks::Claimed;
use crate::scope::Scope;
use crate::settings::settings;
use crate::timings::{self, Phase};
use crate::{BoxError, Resource, Result, engine};

/// A paused server would keep a fork waiting for ever.
const FORK_LIMIT: Duration = Duration::from_secs(120);

/// A private copy of a [`Postgres`] server's database that has yet to be made.
#[derive(Clone, Debug)]
#[must_use = "nothing is copied until `start` is awaited, or a fixture starts it"]
pub struct Fork(Postgres);

/// A private database on a [`Postgres`] server, which it keeps alive.
///
/// Dropping its last clone queues its removal, which ends any connections to it.
#[derive(Clone)]
pub struct Database {
    name: String,
    /// `None` for a shared one that another process made.
    _claim: Option<Arc<Claimed>>,
    server: Postgres,
}

impl Fork {
    pub(super) fn of(server: &Postgres) -> Self {
        Self(server.clone())
    }

    /// Makes the copy.
    pub async fn start(self) -> Result<Database> {
        let Self(server) = self;
        let instance = server.instance();
        instance.ensure_present()?;
        let claim = Arc::clone(&server.forks).claim();
        let claim = engine::finish(async {
            let claimed = tokio::time::timeout(settings().scaled(FORK_LIMIT), claim).await;
            claimed.unwrap_or_else(|_| Err(io::Error::other("the server does not answer")))
        });
        let account = Scope::current().and_then(|scope| scope.fixture).unwrap_or("fork");
        match timings::measure(account, Phase::Start, claim).await {
            Ok(claim) => {
                Ok(Database { name: claim.name.clone(), _claim: Some(Arc::new(claim)), server })
            }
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
        Ok(Database { name: saved.to_owned(), _claim: None, server: self.0 })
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
