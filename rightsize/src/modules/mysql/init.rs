//! Running the init scripts, and saying why one has failed.

use super::client::Client;
use crate::BoxError;
use crate::modules::scripts::{Script, Scripts, outcome};

/// It fails, with the error below, if the script before it has left a transaction open.
const CHECK_COMMITTED: &[u8] = b"set transaction read write;";
const IN_TRANSACTION: &str = "ERROR 1568 ";

const TABLES: &str = "select table_name from information_schema.tables
                      where table_schema = database() and table_type <> 'VIEW'";

pub(super) async fn run_all(client: &Client, scripts: &Scripts) -> Result<(), BoxError> {
    let scripts = scripts.read()?;
    outcome::check_files(&scripts, &client.container).await?;
    let tables = async || Ok(client.run(TABLES).await?);
    let run_each = async {
        for script in &scripts {
            run(client, script, "do 0").await?;
        }
        Ok(())
    };
    outcome::check_tables(&scripts, client.database(), tables, run_each).await
}

/// `prelude` is a statement that starts each of its sessions.
pub(super) async fn run(client: &Client, script: &Script, prelude: &str) -> Result<(), BoxError> {
    // Each change of the schema commits by itself, so all that is left of a migration's transaction
    // is the commit at its end.
    let last = if script.runs_in_transaction() { b"commit;" } else { CHECK_COMMITTED };
    let sql = [&script.sql, &script.ending, last].concat();
    let send = async {
        match client.run_after(prelude, &sql).await.map_err(|error| error.to_string()) {
            Ok(_) => Ok(()),
            Err(error) if error.starts_with(IN_TRANSACTION) => Err(script.uncommitted().into()),
            Err(error) => Err(script.failure(&error, ") at line ").into()),
        }
    };
    if script.rows().is_empty() {
        return send.await;
    }
    // MySQL takes no file from a client unless it is told to.
    let usual = client.run("select @@local_infile; set global local_infile = 1").await?;
    script.with_rows_in(&client.container, send).await?;
    Ok(client.run(format!("set global local_infile = {usual}")).await.map(drop)?)
}
