//! The dump from which forks are made. MySQL has no template databases.

use std::io;

use super::client::{Client, as_user};
use crate::Exec;

/// Changes with what a cached or reused server must hold.
pub(super) const FORMAT: u32 = 1;

/// Among the server's data, so that warm states and checkpoints hold it.
pub(super) const TEMPLATE: &str = "/var/lib/mysql/rightsize-template.sql";

const DUMP_OPTIONS: [&str; 5] =
    ["--routines", "--events", "--hex-blob", "--single-transaction", "--skip-add-locks"];

const OBJECTS: &str = "
    select table_name from information_schema.tables where table_schema = database()
    union select routine_name from information_schema.routines where routine_schema = database()";

/// Dumps the database as it is now.
pub(super) async fn freeze(client: &Client, dump: &[&str]) -> io::Result<()> {
    let (database, file) = (client.database(), format!("--result-file={TEMPLATE}"));
    let command = [dump, &DUMP_OPTIONS, &[&file, database]].concat();
    client.exec(as_user(client.login(), &command)).await?;

    // A dump leaves out the database's collation, and names the database in two places: around a
    // routine that is older than the collation, and in a column that draws from a sequence.
    let collation = client.run("select @@collation_database").await?;
    let mut edits = vec![
        format!("1i alter database collate {};", collation.trim()),
        format!("s/^ALTER DATABASE `{database}`/ALTER DATABASE/"),
        format!("/^  `/s/val(`{database}`[.]/val(/g"),
    ];
    edits.extend(client.run(OBJECTS).await?.lines().filter_map(|name| unqualified(database, name)));
    let sed = Exec::new(["sed", "-i", "-f", "-", TEMPLATE]).with_stdin(edits.join("\n") + "\n");
    client.exec(sed).await.map(drop)
}

/// An edit that takes the database's name off an object's, in routines, triggers and events. In a
/// fork they would otherwise work on the original.
fn unqualified(database: &str, object: &str) -> Option<String> {
    let is_plain = object.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
    let (before, quote, after) = (r"^\|[^[:alnum:]_`@.']", r"`\{0,1\}", r"[^[:alnum:]_]\|$");
    is_plain.then(|| {
        format!(
            r"/^DELIMITER ;;/,/^DELIMITER ;$/s/\({before}\){quote}{database}{quote}[.]\({quote}{object}\({after}\)\)/\1\2/g"
        )
    })
}
