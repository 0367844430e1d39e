//! The frozen copy of the database from which forks are made, and the SQL that makes them.
//!
//! A fork is created closed to connections, as a spare. Opening it claims it, in one statement, so
//! the processes of a run need agree on nothing but the server.

use std::io;

use super::client::{Client, Login, identifier, literal};
use super::server::control_database;
use crate::modules::support::new_fork_name;

/// Changes with what a cached or reused server must hold.
pub(super) const FORMAT: u32 = 1;

const TEMPLATE: &str = "rightsize_template";
const SPARES: &str = r"datname like 'rz\_fork\_%' and not datallowconn and datconnlimit = -1";

/// Copies the database as it is now. A restored server has an earlier copy, which goes.
pub(super) async fn freeze(login: &Login) -> io::Result<()> {
    // A database's first session writes a cache of its catalog, which a server discards when it
    // starts. With one in the template, each fork's first session takes half as long. The user's
    // authentication method may keep us out, which only costs that time.
    let (client, _) =
        tokio::join!(Client::connect(login, control_database(&login.database)), async {
            Client::connect(login, &login.database).await.map(drop)
        });
    let mut client = client?;
    let outdated =
        format!("select datname from pg_database where datname = '{TEMPLATE}' or {SPARES}");
    for name in client.query(&outdated).await? {
        client.query(&remove(&client, &name)).await?;
    }
    let (source, name) = (identifier(&login.database), literal(&login.database));
    // A seed's pool may still be connected, and would connect again.
    client.query(&format!("alter database {source} allow_connections false")).await?;
    let sessions =
        format!("select pg_terminate_backend(pid) from pg_stat_activity where datname = {name}");
    // The server would wait for them too, but in steps of 100 ms.
    while !client.query(&sessions).await?.is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    client.query(&copy(&client, &login.database, TEMPLATE)).await?;
    client.query(&format!("alter database {source} allow_connections true")).await?;
    let (rights, settings) = (rights_of(&login.database), copy_settings(&login.database));
    let inherit = format!(
        "with copy as (update pg_database set {rights} where datname = '{TEMPLATE}' returning oid)
         {settings}"
    );
    client.query(&inherit).await.map(drop)
}

pub(super) fn create_spare(client: &Client) -> String {
    copy(client, TEMPLATE, &new_fork_name())
}

/// Gives the name of a spare that is now ours, if there was one.
pub(super) fn claim_spare() -> String {
    let (rights, settings) = (rights_of(TEMPLATE), copy_settings(TEMPLATE));
    format!(
        "with copy as (
             update pg_database set datallowconn = true, {rights}
             where oid = (select oid from pg_database where {SPARES} limit 1 for update skip locked)
             returning oid, datname
         ), settings as ({settings})
         select datname from copy"
    )
}

pub(super) fn remove(client: &Client, name: &str) -> String {
    let force = if client.major_version >= 13 { " with (force)" } else { "" };
    format!("drop database if exists {}{force}", identifier(name))
}

fn copy(client: &Client, source: &str, name: &str) -> String {
    // The default since 15 goes block by block through the log, and takes three times as long.
    let strategy = if client.major_version >= 15 { " strategy file_copy" } else { "" };
    format!(
        "create database {name} template {} allow_connections false{strategy}",
        identifier(source)
    )
}

/// `create database` leaves out the source's owner and grants.
fn rights_of(source: &str) -> String {
    let source = literal(source);
    format!("(datdba, datacl) = (select datdba, datacl from pg_database where datname = {source})")
}

/// It also leaves out what `alter database … set` has set, such as a search path.
fn copy_settings(source: &str) -> String {
    format!(
        "insert into pg_db_role_setting select copy.oid, setrole, setconfig
         from copy, pg_db_role_setting join pg_database source on source.oid = setdatabase
         where source.datname = {}",
        literal(source)
    )
}
