//! Running scripts through the image's `psql`, which takes dumps, and statements that cannot run in
//! a transaction.

use super::client::Login;
use crate::{Container, Exec, ExecOutput, Result};

/// Runs up to the first error, unless the script says otherwise.
pub(super) async fn run(
    server: &Container,
    database: &str,
    sql: &[u8],
    options: &[&str],
) -> Result<ExecOutput> {
    let login = Login::of(server);
    let words = ["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-"];
    let psql = Exec::new(words.iter().chain(options))
        .with_env("PGUSER", &login.user)
        .with_env("PGPASSWORD", &login.password)
        .with_env("PGDATABASE", database)
        .with_env("PGCLIENTENCODING", "UTF8")
        .with_env("PGOPTIONS", "-c client_min_messages=error");
    server.exec_with(psql.with_stdin(sql)).await
}

/// Runs our own SQL as the superuser, whatever role the scripts have given it, and gives its rows.
pub(super) async fn query(server: &Container, database: &str, sql: &str) -> Result<String> {
    let sql = format!("set role none; {sql}");
    run(server, database, sql.as_bytes(), &["--no-align", "--tuples-only"]).await?.check()
}
