//! Running scripts, each in a session of its own. A call to the engine and the start of `psql` cost
//! more than most migrations do, so small ones share those. The migrations of a tool go to its migrator.

use std::borrow::Cow;
use std::sync::Arc;

use super::client::identifier;
use super::ending::{Ending, LINE_MARKER};
use super::server::control_database;
use super::{migrator, psql};
use crate::modules::scripts::Script;
use crate::{BoxError, Container};

const SCRIPTS_AT_ONCE: usize = 200;
const SMALL_SCRIPT: usize = 256 << 10;

/// It fails if the script before it has left a transaction open.
const CHECK_COMMITTED: &str = "--command=discard all";

/// Whatever has been put into a schema, and the schemas that have been made.
const CONTENTS: &str = "
    select 1 from pg_depend where refclassid = 'pg_namespace'::regclass and objid >= 16384
    union select 1 from pg_namespace where oid >= 16384 and nspname !~ '^pg_'";

pub(super) fn batches(scripts: &[Arc<Script>]) -> impl Iterator<Item = &[Arc<Script>]> {
    // A command of `psql`'s may change how it treats the next script.
    let may_share = |script: &Script| {
        let is_plain = script.migration.is_none() && !script.outline.has_commands;
        is_plain && script.rows().is_empty() && script.sql.len() < SMALL_SCRIPT
    };
    let neighbours = scripts
        .chunk_by(move |one, next| one.migrates_with(next) || may_share(one) && may_share(next));
    neighbours.flat_map(|scripts| {
        scripts.chunks(if scripts[0].migration.is_some() { scripts.len() } else { SCRIPTS_AT_ONCE })
    })
}

/// `prepare` gives what is to run in the place of a script's text.
pub(super) async fn run<'a>(
    server: &Container,
    database: &str,
    batch: &'a [Arc<Script>],
    prepare: fn(&[u8]) -> Cow<[u8]>,
) -> Result<Ending<'a>, BoxError> {
    if let Some(history) = batch[0].history() {
        return migrator::run(server, database, history, batch, prepare).await;
    }
    let texts: Vec<_> = batch.iter().map(|script| prepare(&script.sql)).collect();
    if let [script] = batch {
        return run_alone(server, database, script, &texts[0]).await;
    }
    let mut options = vec!["--output=/dev/null".to_owned()];
    for (index, script) in batch.iter().enumerate() {
        options.extend([format!(r"--command=\echo {index}"), r"--command=\connect".to_owned()]);
        let file = format!("--file={index}");
        options.extend(if script.runs_in_transaction() {
            vec!["--command=begin".to_owned(), file, "--command=commit".to_owned()]
        } else {
            vec![file, CHECK_COMMITTED.to_owned()]
        });
    }
    let output = psql::run_files(server, database, &texts, &options).await?;
    let last = output.stdout().lines().count().clamp(1, batch.len()) - 1;
    let complaint = output.stderr().replace(&format!("psql:{last}:"), LINE_MARKER);
    Ok(Ending { script: &batch[last], has_failed: output.exit_code() != 0, complaint })
}

async fn run_alone<'a>(
    server: &Container,
    database: &str,
    script: &'a Script,
    sql: &[u8],
) -> Result<Ending<'a>, BoxError> {
    let database = make_room(server, database, script).await?;
    let option =
        if script.runs_in_transaction() { "--single-transaction" } else { CHECK_COMMITTED };
    let send = async { Ok(psql::run(server, database, sql, &[option]).await?) };
    let output = script.with_rows_in(server, send).await?;
    Ok(Ending {
        script,
        has_failed: output.exit_code() != 0,
        complaint: output.stderr().to_owned(),
    })
}

/// Gives the database in which a script starts. A dump may create the module's own, which makes way
/// while it is empty.
async fn make_room<'a>(
    server: &Container,
    database: &'a str,
    script: &Script,
) -> Result<&'a str, BoxError> {
    if !script.outline.makes_and_enters(database) {
        return Ok(database);
    }
    let control = control_database(database);
    if !script.outline.databases_dropped.contains(database) {
        if !psql::query(server, database, CONTENTS).await?.is_empty() {
            return Ok(database);
        }
        psql::query(server, control, &format!("drop database {}", identifier(database))).await?;
    }
    Ok(control)
}
