//! Running the init scripts, and saying why one has failed.

use super::client::{Login, identifier};
use super::psql;
use super::server::control_database;
use crate::modules::scripts::{Script, Scripts, outcome};
use crate::{BoxError, Container, Error, ExecOutput};

/// It fails if the script before it has left a transaction open.
const CHECK_COMMITTED: &str = "--command=discard all";

/// But for those of extensions.
const TABLES: &str = "
    select relname from pg_class where relkind in ('r', 'p') and relpersistence <> 't'
    and oid >= 16384 and oid not in (select objid from pg_depend where deptype = 'e')";

/// Whatever has been put into a schema, and the schemas that have been made.
const CONTENTS: &str = "
    select 1 from pg_depend where refclassid = 'pg_namespace'::regclass and objid >= 16384
    union select 1 from pg_namespace where oid >= 16384 and nspname !~ '^pg_'";

pub(super) async fn run_all(server: &Container, scripts: &Scripts) -> Result<(), BoxError> {
    let (scripts, database) = (scripts.read()?, Login::of(server).database);
    let tables = async || Ok(psql::query(server, &database, TABLES).await?);
    let run_each = async {
        for script in &scripts {
            let output = run(server, &database, script, &script.sql).await?;
            if output.exit_code() != 0 {
                return Err(failure(script, output.stderr().trim(), &database));
            }
        }
        Ok(())
    };
    outcome::check_tables(&scripts, &database, tables, run_each).await
}

/// Runs `sql`, which is the script's text or a changed copy of it.
pub(super) async fn run(
    server: &Container,
    database: &str,
    script: &Script,
    sql: &[u8],
) -> Result<ExecOutput, BoxError> {
    let database = make_room(server, database, script).await?;
    let option =
        if script.runs_in_transaction() { "--single-transaction" } else { CHECK_COMMITTED };
    script
        .with_rows_in(server, async { Ok(psql::run(server, database, sql, &[option]).await?) })
        .await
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

fn failure(script: &Script, complaint: &str, database: &str) -> BoxError {
    if complaint.contains("DISCARD ALL") && !complaint.contains("<stdin>") {
        return script.uncommitted().into();
    }
    let problem =
        script.failure(&complaint.replace("psql:<stdin>:", "\0"), "\0").replace('\0', "line ");
    match remedy(complaint, database) {
        Some(hint) => Error::invalid(problem, hint).into(),
        None => outcome::failure(script, problem),
    }
}

/// For what a dump expects of the server that it came from.
fn remedy(complaint: &str, database: &str) -> Option<String> {
    let role = complaint.split_once("role \"").and_then(|it| it.1.split_once("\" does not exist"));
    if let Some((role, _)) = role {
        let create = format!("create role {}", identifier(role));
        return Some(format!(
            "add `with_init_sql({create:?})` before it, or dump with `--no-owner --no-privileges`"
        ));
    }
    if complaint.contains(&format!("database \"{database}\" already exists")) {
        return Some("leave its `create database` out, or dump with `--clean`".to_owned());
    }
    let signs_of_age = ["unrecognized configuration parameter", "invalid command \\restrict"];
    let may_be_newer = signs_of_age.iter().any(|sign| complaint.contains(sign));
    may_be_newer
        .then(|| "if it is for a newer PostgreSQL, choose that with `with_image`".to_owned())
}
