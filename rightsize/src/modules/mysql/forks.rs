//! Forks. MySQL has no template databases, so a fork is a new database with a dump loaded into it.

use std::io;
use std::time::Duration;

use tokio::time::timeout;

use super::client::{Client, as_user};
use crate::modules::support::new_fork_name;
use crate::{Exec, ExitDelay, scale_timeout};

/// Changes with what a cached or reused server must hold.
pub(super) const FORMAT: u32 = 1;

/// Among the server's data, so that warm states and checkpoints hold it.
const TEMPLATE: &str = "/var/lib/mysql/rightsize-template.sql";

const REMOVAL_LIMIT: Duration = Duration::from_secs(30);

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

pub(super) async fn create(client: &Client) -> io::Result<String> {
    let name = new_fork_name();
    let mut unfinished = Unfinished(Some((client.clone(), name.clone())));
    let loaded = client.load(&format!("create database {name}; use {name}"), TEMPLATE).await;
    unfinished.0 = None;
    if let Err(error) = loaded {
        // The load's error is the one to report.
        let _ = remove(client, &name).await;
        return Err(error);
    }
    Ok(name)
}

/// A fork that is being loaded. If the load is given up, this removes it in the background.
struct Unfinished(Option<(Client, String)>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        let Some((client, name)) = self.0.take() else { return };
        let exit_delay = ExitDelay::begin();
        tokio::spawn(async move {
            let _ = timeout(scale_timeout(REMOVAL_LIMIT), remove(&client, &name)).await;
            drop(exit_delay);
        });
    }
}

/// A connection in the middle of a transaction would hold the removal up.
pub(super) async fn remove(client: &Client, name: &str) -> io::Result<()> {
    let users = format!("select id from information_schema.processlist where db = '{name}'");
    let kills: String =
        client.run(users).await?.lines().map(|id| format!("kill {id};\n")).collect();
    // Some may have left by now, which is an error to pass over.
    client.force(format!("{kills}drop database if exists {name}")).await.map(drop)
}
