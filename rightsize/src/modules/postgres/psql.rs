//! Running scripts through the image's `psql`, which takes dumps, and statements that cannot run in
//! a transaction.

use super::client::Login;
use crate::{Container, Exec, ExecOutput, Result};

/// It runs up to the first error, unless a script says otherwise.
const PSQL: [&str; 4] = ["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"];

/// Errors give a line as `psql:<stdin>:1:`.
pub(super) async fn run(
    server: &Container,
    database: &str,
    sql: &[u8],
    options: &[&str],
) -> Result<ExecOutput> {
    let psql = Exec::new(PSQL.iter().chain(&["--file=-"]).chain(options)).with_stdin(sql);
    server.exec_with(logged_in(psql, server, database)).await
}

/// Writes `files` as `0`, `1` and so on into a directory, in which it runs one `psql` with `options`.
///
/// The shell holds them in memory. Errors give a line as `psql:0:1:`.
pub(super) async fn run_files(
    server: &Container,
    database: &str,
    files: &[impl AsRef<[u8]>],
    options: &[String],
) -> Result<ExecOutput> {
    let mut program =
        br#"set -e; files=$(mktemp -d); trap 'rm -r "$files"' EXIT; cd "$files";"#.to_vec();
    for (index, file) in files.iter().enumerate() {
        program.extend(b"printf %s");
        program.extend(shell_word(file.as_ref()));
        program.extend(format!(" >{index}\n").bytes());
    }
    let words = PSQL.into_iter().chain(options.iter().map(String::as_str));
    program.extend(words.flat_map(|word| shell_word(word.as_bytes())));
    server.exec_with(logged_in(Exec::new(["sh"]).with_stdin(program), server, database)).await
}

/// Runs our own SQL as the superuser, whatever role the scripts have given it, and gives its rows.
pub(super) async fn query(server: &Container, database: &str, sql: &str) -> Result<String> {
    let sql = format!("set role none; {sql}");
    run(server, database, sql.as_bytes(), &["--no-align", "--tuples-only"]).await?.check()
}

fn logged_in(exec: Exec, server: &Container, database: &str) -> Exec {
    let login = Login::of(server);
    exec.with_env("PGUSER", &login.user)
        .with_env("PGPASSWORD", &login.password)
        .with_env("PGDATABASE", database)
        .with_env("PGCLIENTENCODING", "UTF8")
        .with_env("PGOPTIONS", "-c client_min_messages=error")
}

/// In quotes, after a space.
fn shell_word(text: &[u8]) -> Vec<u8> {
    let between_quotes: Vec<_> = text.split(|&byte| byte == b'\'').collect();
    [b" '", &*between_quotes.join(&br"'\''"[..]), b"'"].concat()
}
