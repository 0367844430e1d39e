//! Running the init scripts, and saying why one has failed.

use super::batch::{self, Ending};
use super::client::{Login, identifier};
use super::psql;
use crate::modules::scripts::{Script, Scripts, outcome};
use crate::{BoxError, Container, Error};

/// But for those of extensions.
const TABLES: &str = "
    select relname from pg_class where relkind in ('r', 'p') and relpersistence <> 't'
    and oid >= 16384 and oid not in (select objid from pg_depend where deptype = 'e')";

pub(super) async fn run_all(server: &Container, scripts: &Scripts) -> Result<(), BoxError> {
    let (scripts, database) = (scripts.read()?, Login::of(server).database);
    outcome::check_files(&scripts, server).await?;
    let tables = async || Ok(psql::query(server, &database, TABLES).await?);
    let run_each = async {
        for batch in batch::batches(&scripts) {
            let Ending { script, has_failed, complaint } =
                batch::run(server, &database, batch, |sql| sql.into()).await?;
            if has_failed {
                return Err(failure(script, complaint.trim(), &database));
            }
        }
        Ok(())
    };
    outcome::check_tables(&scripts, &database, tables, run_each).await
}

fn failure(script: &Script, complaint: &str, database: &str) -> BoxError {
    if complaint.contains("DISCARD ALL") && !complaint.contains("<stdin>") {
        return script.uncommitted().into();
    }
    let problem =
        script.failure(&complaint.replace("psql:<stdin>:", "\0"), "\0").replace('\0', "line ");
    match remedy(complaint, database).or_else(|| remedy_for_our_part(script, complaint)) {
        Some(hint) => Error::invalid(problem, hint).into(),
        None => problem.into(),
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

/// For what goes wrong because of the way in which we run a script.
fn remedy_for_our_part(script: &Script, complaint: &str) -> Option<String> {
    if complaint.contains("No such file or directory") {
        let hint = "it was looked for in the container; to take it from this machine, name it with no \
                    variable or `\\cd`, by its path from the script or from the working directory";
        return Some(hint.to_owned());
    }
    let signs = ["transaction", "pending trigger events", "unsafe use of new value"];
    let may_be_the_transaction =
        script.runs_in_transaction() && signs.iter().any(|sign| complaint.contains(sign));
    may_be_the_transaction.then(|| {
        "a migration runs in a transaction, unless its first line is `-- no-transaction`".to_owned()
    })
}
