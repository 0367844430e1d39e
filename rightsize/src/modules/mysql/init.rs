//! Running scripts, and saying why one has failed.

use std::sync::Arc;

use super::client::{CHECK_COMMITTED, Client, IN_TRANSACTION, LINE_MARKER};
use super::migrator;
use crate::BoxError;
use crate::modules::scripts::{Script, Scripts, outcome};

const NO_PRELUDE: &str = "do 0";

/// MySQL takes no file from a client unless it is told to.
const ALLOW_FILES: &str = "set global local_infile = 1";

const TABLES: &str = "select table_name from information_schema.tables
                      where table_schema = database() and table_type <> 'VIEW'";

pub(super) async fn run_all(client: &Client, scripts: &Scripts) -> Result<(), BoxError> {
    let scripts = scripts.read()?;
    outcome::check_files(&scripts, &client.container).await?;
    let tables = async || Ok(client.run(TABLES).await?);
    let run_each = async {
        for session in sessions(&scripts) {
            run(client, session, NO_PRELUDE).await?;
        }
        Ok(())
    };
    outcome::check_tables(&scripts, client.database(), tables, run_each).await
}

/// Runs a test's own SQL.
pub(super) async fn run_in_fork(client: Client, scripts: Vec<Arc<Script>>) -> Result<(), BoxError> {
    for script in &scripts {
        // It stays on, since another test may be loading rows too.
        if !script.rows().is_empty() {
            client.run(ALLOW_FILES).await?;
        }
        send(&client, script, NO_PRELUDE).await?;
    }
    Ok(())
}

/// Each script has a session of its own, but for the migrations of one folder.
pub(super) fn sessions(scripts: &[Arc<Script>]) -> impl Iterator<Item = &[Arc<Script>]> {
    scripts.chunk_by(|one, next| one.migrates_with(next))
}

/// `prelude` is a statement that starts each of its connections.
pub(super) async fn run(
    client: &Client,
    session: &[Arc<Script>],
    prelude: &str,
) -> Result<(), BoxError> {
    let script = &session[0];
    if let Some(history) = script.history() {
        return migrator::run(client, history, session, prelude).await;
    }
    if script.rows().is_empty() {
        return send(client, script, prelude).await;
    }
    let usual = client.run(format!("select @@local_infile; {ALLOW_FILES}")).await?;
    send(client, script, prelude).await?;
    Ok(client.run(format!("set global local_infile = {usual}")).await.map(drop)?)
}

async fn send(client: &Client, script: &Script, prelude: &str) -> Result<(), BoxError> {
    // Each change of the schema commits by itself, so all that is left of a migration's transaction
    // is the commit at its end.
    let last = if script.runs_in_transaction() { "commit" } else { CHECK_COMMITTED };
    let sql = [&script.sql, &script.ending, last.as_bytes(), b";"].concat();
    let send = async {
        match client.run_after(prelude, &sql).await.map_err(|error| error.to_string()) {
            Ok(_) => Ok(()),
            Err(error) if error.starts_with(IN_TRANSACTION) => Err(script.uncommitted().into()),
            Err(error) => Err(script.failure(&error, LINE_MARKER).into()),
        }
    };
    script.with_rows_in(&client.container, send).await
}
