//! Running a test's own SQL in its fork. A login costs many round trips, so sessions are kept, and
//! reset after each script.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{io, slice};

use tokio::sync::Mutex;

use super::batch;
use super::client::{Client, Login};
use super::ending::Ending;
use super::queries::{Outcome, Request};
use crate::modules::scripts::Script;
use crate::{BoxError, Container};

/// More would use up the connections that the tests' pools need.
const IDLE_LIMIT: usize = 16;

/// The server parses a whole query before it runs any of it.
const QUERY_LIMIT: usize = 4 << 20;

/// The idle sessions with their forks, the oldest first. Each has yet to read the answer to its reset.
#[derive(Default)]
pub(super) struct Sessions(Mutex<VecDeque<(String, Client)>>);

impl Sessions {
    pub(super) async fn run(
        &self,
        server: &Container,
        fork: &str,
        scripts: Vec<Arc<Script>>,
    ) -> Result<(), BoxError> {
        for script in &scripts {
            let outline = &script.outline;
            let needs_psql = outline.has_commands || outline.needs_splitting;
            let ending = if needs_psql || script.sql.len() > QUERY_LIMIT {
                Box::pin(batch::run(server, fork, slice::from_ref(script), |sql| sql.into()))
                    .await?
            } else {
                self.run_as_one_query(server, fork, script).await?
            };
            ending.check(fork)?;
        }
        Ok(())
    }

    /// Takes a fork's idle session. Dropping that closes it.
    pub(super) async fn take(&self, fork: &str) -> Option<Client> {
        let mut idle = self.0.lock().await;
        let index = idle.iter().rposition(|(name, _)| name == fork)?;
        idle.remove(index).map(|(_, client)| client)
    }

    async fn run_as_one_query<'a>(
        &self,
        server: &Container,
        fork: &str,
        script: &'a Script,
    ) -> Result<Ending<'a>, BoxError> {
        let mut client = self.send(server, fork, &script.sql).await?;
        match client.outcome().await? {
            Outcome::Done => {}
            Outcome::InTransaction => return Err(script.uncommitted().into()),
            Outcome::Refused(refusal) => return Ok(Ending::refused(script, &refusal)),
        }
        let mut idle = self.0.lock().await;
        if idle.len() == IDLE_LIMIT {
            idle.pop_front();
        }
        idle.push_back((fork.to_owned(), client));
        Ok(Ending::success(script))
    }

    /// Gives a session that has been sent `sql` and its reset.
    async fn send(&self, server: &Container, fork: &str, sql: &[u8]) -> io::Result<Client> {
        let requests = [Request::Probe, Request::Query(sql), Request::Query(b"discard all")];
        // One that has been ended meanwhile does not answer the probe, and so has run nothing.
        if let Some(mut client) = self.take(fork).await
            && let Ok(Outcome::Done) = client.outcome().await
            && client.send_all(&requests).await.is_ok()
            && client.answers_probe().await
        {
            return Ok(client);
        }
        let mut client = Box::pin(Client::connect_as_user(&Login::of(server), fork)).await?;
        client.send_all(&requests[1..]).await.map(|()| client)
    }
}
