//! Running a test's own SQL in its fork. A login costs many round trips, so a session is kept for the
//! next script, for as long as it is as good as a new one.

use std::collections::VecDeque;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::batch;
use super::client::{Client, Login, literal};
use super::ending::Ending;
use super::queries::Outcome;
use crate::modules::scripts::Script;
use crate::{BoxError, Container};

/// More would use up the connections that the tests' pools need.
const IDLE_LIMIT: usize = 16;

/// A session is closed within twice this time. The server waits longer than that for a database's
/// sessions to end, before it refuses to copy or rename it.
const IDLE_TIME: Duration = Duration::from_millis(500);

/// The server parses a whole query before it runs any of it.
const QUERY_LIMIT: usize = 4 << 20;

/// Goes before a script in a kept session. It fails after an `alter database … set` or an
/// `alter role … set`, which only a new session obeys.
const CHECK: &str = "execute rightsize_check;";

/// Follows each script, and undoes what its triggers and functions may have left in the session. It first
/// has deferred constraints checked, under the script's own settings.
const RESET: &str = "\n;/* added by rightsize */set constraints all immediate;reset all;reset role;\
                     discard temp;discard sequences;select pg_advisory_unlock_all()";

#[derive(Clone, Default)]
pub(super) struct Sessions(Arc<Mutex<Idle>>);

#[derive(Default)]
struct Idle {
    /// The oldest first.
    sessions: VecDeque<Session>,
    is_watched: bool,
}

struct Session {
    client: Client,
    fork: String,
    last_use: Instant,
}

impl Sessions {
    pub(super) async fn run(
        &self,
        server: &Container,
        fork: &str,
        scripts: Vec<Arc<Script>>,
    ) -> Result<(), BoxError> {
        for script in &scripts {
            let needs_psql = script.outline.has_commands || script.outline.needs_splitting;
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

    pub(super) async fn close(&self, fork: &str) {
        self.0.lock().await.sessions.retain(|session| session.fork != fork);
    }

    async fn run_as_one_query<'a>(
        &self,
        server: &Container,
        fork: &str,
        script: &'a Script,
    ) -> Result<Ending<'a>, BoxError> {
        let (session, outcome) = match self.run_in_idle_session(fork, script).await? {
            Some(answered) => answered,
            None => {
                let mut session = Box::pin(Session::open(server, fork)).await?;
                let outcome = session.client.run(&[&script.sql, RESET.as_bytes()]).await?;
                (session, outcome)
            }
        };
        match outcome {
            Outcome::Done if script.outline.changes_session => {}
            Outcome::Done => self.keep(session).await,
            Outcome::InTransaction => return Err(script.uncommitted().into()),
            Outcome::Refused(mut refusal) => {
                // The server quotes all that follows a quote which is never closed.
                refusal.message = refusal.message.replace(RESET, "");
                return Ok(Ending::refused(script, &refusal));
            }
        }
        Ok(Ending::success(script))
    }

    /// `None` if none of the script has run: there is no such session, or it has ended or is outdated.
    async fn run_in_idle_session(
        &self,
        fork: &str,
        script: &Script,
    ) -> Result<Option<(Session, Outcome)>, BoxError> {
        if script.outline.changes_session {
            return Ok(None);
        }
        let Some(mut session) = self.take(fork).await else { return Ok(None) };
        let outcome = session.client.run_if(CHECK, &[&script.sql, RESET.as_bytes()]).await?;
        Ok(outcome.map(|outcome| (session, outcome)))
    }

    async fn take(&self, fork: &str) -> Option<Session> {
        let sessions = &mut self.0.lock().await.sessions;
        sessions.remove(sessions.iter().rposition(|session| session.fork == fork)?)
    }

    async fn keep(&self, session: Session) {
        let mut idle = self.0.lock().await;
        if idle.sessions.len() == IDLE_LIMIT {
            idle.sessions.pop_front();
        }
        idle.sessions.push_back(Session { last_use: Instant::now(), ..session });
        if !std::mem::replace(&mut idle.is_watched, true) {
            tokio::spawn(self.clone().close_unused());
        }
    }

    async fn close_unused(self) {
        loop {
            tokio::time::sleep(IDLE_TIME).await;
            let mut idle = self.0.lock().await;
            idle.sessions.retain(|session| session.last_use.elapsed() < IDLE_TIME);
            idle.is_watched = !idle.sessions.is_empty();
            if !idle.is_watched {
                return;
            }
        }
    }
}

impl Session {
    async fn open(server: &Container, fork: &str) -> Result<Self, BoxError> {
        let mut client = Client::connect_as_user(&Login::of(server), fork).await?;
        let oid = "select oid from pg_database where datname = current_database()";
        let settings = format!(
            "select coalesce(string_agg(xmin::text, ',' order by setdatabase, setrole), '') as version
             from pg_db_role_setting where setdatabase in (0, {})",
            client.query(oid).await?.concat()
        );
        // The cast is what fails, and the server's log shows its text.
        let prepare_check = format!(
            "prepare rightsize_check as
             select ('rightsize logs in again, since settings have changed: ' || version)::int
             from ({settings}) settings where version <> {}",
            literal(&client.query(&settings).await?.concat())
        );
        client.query(&prepare_check).await?;
        Ok(Self { client, fork: fork.to_owned(), last_use: Instant::now() })
    }
}
