//! Forks. MySQL has no template databases, so a fork is a new database with a dump loaded into it.

use std::io;

use super::client::{Client, as_user};
use crate::Exec;
use crate::modules::support::new_fork_name;

/// Changes with what a cached or reused server must hold.
pub(super) const FORMAT: u32 = 1;

/// Among the server's data, so that warm states and checkpoints hold it.
const TEMPLATE: &str = "/var/lib/mysql/rightsize-template.sql";

const DUMP_OPTIONS: [&str; 5] =
    ["--routines", "--events", "--hex-blob", "--single-transaction", "--skip-add-locks"];

/// Dumps the database as it is now.
pub(super) async fn freeze(client: &Client, dump: &[&str]) -> io::Result<()> {
    let (database, file) = (client.database(), format!("--result-file={TEMPLATE}"));
    let command = [dump, &DUMP_OPTIONS, &[&file, database]].concat();
    client.exec(as_user(client.login(), &command)).await?;

    // A dump leaves out the database's collation, and names the database in two places: around a
    // routine that is older than the collation, and in a column that draws from a sequence.
    let collation = client.run("select @@collation_database").await?;
    let edits = [
        format!("1i alter database collate {};", collation.trim()),
        format!("s/^ALTER DATABASE `{database}`/ALTER DATABASE/"),
        format!("/^  `/s/val(`{database}`[.]/val(/g"),
    ];
    client.exec(Exec::new(["sed", "-i", &edits.join("\n"), TEMPLATE])).await.map(drop)
}

pub(super) async fn create(client: &Client) -> io::Result<String> {
    let name = new_fork_name();
    if let Err(error) = client.load(&format!("create database {name}; use {name}"), TEMPLATE).await
    {
        // The load's error is the one to report.
        let _ = remove(client, &name).await;
        return Err(error);
    }
    Ok(name)
}

/// A connection in the middle of a transaction would hold the removal up.
pub(super) async fn remove(client: &Client, name: &str) -> io::Result<()> {
    let users = format!("select id from information_schema.processlist where db = '{name}'");
    let kills: String =
        client.run(users).await?.lines().map(|id| format!("kill {id};\n")).collect();
    // Some may have left by now, which is an error to pass over.
    client.force(format!("{kills}drop database if exists {name}")).await.map(drop)
}
