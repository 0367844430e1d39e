//! Our own connections to the server, which the work on forks shares.

use std::io;

use tokio::sync::Mutex;

use super::client::{Client, Login};
use super::server::control_database;
use crate::modules::support::is_refusal;

pub(super) struct Control {
    pub(super) login: Login,
    idle_clients: Mutex<Vec<Client>>,
}

impl Control {
    pub(super) fn new(login: Login) -> Self {
        Self { login, idle_clients: Mutex::default() }
    }

    /// Runs SQL, and gives the first column of each row.
    pub(super) async fn query(&self, sql: &str) -> io::Result<Vec<String>> {
        self.query_for_version(|_| sql.to_owned()).await
    }

    /// Like [`query`](Self::query), for SQL that depends on the server's major version.
    pub(super) async fn query_for_version(
        &self,
        sql: impl Fn(u32) -> String,
    ) -> io::Result<Vec<String>> {
        self.run(|client| sql(client.major_version)).await
    }

    /// Like [`query`](Self::query), for a statement with `$1` and so on, which each session plans once.
    pub(super) async fn call(&self, sql: &str, arguments: &[&str]) -> io::Result<Vec<String>> {
        self.run(|client| client.prepared(sql, arguments)).await
    }

    async fn run(&self, sql: impl Fn(&mut Client) -> String) -> io::Result<Vec<String>> {
        loop {
            let idle = self.idle_clients.lock().await.pop();
            let was_idle = idle.is_some();
            let mut client = match idle {
                Some(client) => client,
                None => {
                    Client::connect(&self.login, control_database(&self.login.database)).await?
                }
            };
            let sql = sql(&mut client);
            match client.query(&sql).await {
                Ok(rows) => {
                    self.idle_clients.lock().await.push(client);
                    return Ok(rows);
                }
                // The server may have restarted since.
                Err(error) if was_idle && !is_refusal(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }
}
