//! Running init scripts through the image's `psql`.

use super::Postgres;
use crate::modules::scripts::{self, Init, Script};
use crate::{BoxError, Exec};

/// `psql` takes dumps, and statements that cannot run in a transaction.
pub(super) async fn run(postgres: &Postgres, init: &[Init]) -> Result<(), BoxError> {
    let login = postgres.login();
    for Script { origin, sql } in scripts::load(init)? {
        let psql =
            Exec::new(["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-"])
                .with_env("PGUSER", &login.user)
                .with_env("PGPASSWORD", &login.password)
                .with_env("PGDATABASE", &login.database)
                .with_env("PGCLIENTENCODING", "UTF8")
                .with_env("PGOPTIONS", "-c client_min_messages=error");
        let output = postgres.exec_with(psql.with_stdin(sql)).await?;
        if output.exit_code() != 0 {
            let reason = output.stderr().trim().replace("psql:<stdin>:", "line ");
            return Err(format!("{origin} failed: {reason}").into());
        }
    }
    Ok(())
}
