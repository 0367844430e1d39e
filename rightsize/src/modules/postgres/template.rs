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
/// The recovery from a crash empties every unlogged table, in the template too. Where that would lose
/// rows, this one holds a row, so that the loss can be told.
const CRASH_WITNESS: &str = "public.rightsize_crash_witness";
pub(super) const CRASHED: &str = "crashed";

const SPARES: &str = r"datname like 'rz\_fork\_%' and not datallowconn and datconnlimit = -1";

/// Copies the database as it is now. A restored server has an earlier copy, which goes.
pub(super) async fn freeze(login: &Login) -> io::Result<()> {
    let (client, has_unlogged) = tokio::join!(
        Client::connect(login, control_database(&login.database)),
        has_unlogged_rows(login)
    );
    let mut client = client?;
    // The user's authentication method may have kept us out.
    let witness = if has_unlogged.unwrap_or(true) {
        format!("create unlogged table {CRASH_WITNESS} as select")
    } else {
        String::new()
    };
    client.query(&format!("drop table if exists {CRASH_WITNESS}; {witness}")).await?;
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
    let (columns, belongings) = (columns_of(&login.database), belongings_of(&login.database));
    let inherit = format!(
        "with copy as (update pg_database set {columns} where datname = '{TEMPLATE}' returning oid),
         {belongings} select"
    );
    client.query(&inherit).await.map(drop)
}

/// It is also the database's first session, which writes a cache of its catalog. With that in the
/// template, each fork's first session takes half as long.
async fn has_unlogged_rows(login: &Login) -> io::Result<bool> {
    let filled = "select 1 from pg_class
                  where relpersistence = 'u' and relkind = 'r' and pg_relation_size(oid) > 0";
    Ok(!Client::connect(login, &login.database).await?.query(filled).await?.is_empty())
}

pub(super) fn create_spare(client: &Client) -> String {
    copy(client, TEMPLATE, &new_fork_name())
}

/// Gives the name of a spare that is now ours, if there was one, or else [`CRASHED`].
pub(super) fn claim_spare() -> String {
    let (columns, belongings) = (columns_of(TEMPLATE), belongings_of(TEMPLATE));
    format!(
        "with crash as (select where pg_relation_size(to_regclass('{CRASH_WITNESS}')) = 0),
         copy as (
             update pg_database set datallowconn = true, {columns}
             where oid = (select oid from pg_database where {SPARES} limit 1 for update skip locked)
             and not exists (table crash)
             returning oid, datname
         ), {belongings}
         select datname from copy union all select '{CRASHED}' from crash"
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

/// `create database` leaves out the source's owner, grants and limit of connections.
fn columns_of(source: &str) -> String {
    let columns = "datdba, datacl, datconnlimit";
    format!("({columns}) = (select {columns} from pg_database where datname = {})", literal(source))
}

/// It also leaves out the source's rows in the shared catalogs: what `alter database … set` has set,
/// its comment, its labels, and the roles that it depends on. These clauses give them to `copy`.
fn belongings_of(source: &str) -> String {
    let (source, class) = (literal(source), "'pg_database'::regclass");
    format!(
        "source as (select oid from pg_database where datname = {source}),
         settings as (
             insert into pg_db_role_setting select copy.oid, setrole, setconfig
             from copy, source, pg_db_role_setting where setdatabase = source.oid
         ), comment as (
             insert into pg_shdescription select copy.oid, classoid, description
             from copy, source, pg_shdescription where (objoid, classoid) = (source.oid, {class})
         ), labels as (
             insert into pg_shseclabel select copy.oid, classoid, provider, label
             from copy, source, pg_shseclabel where (objoid, classoid) = (source.oid, {class})
         ), creator as (
             delete from pg_shdepend using copy where (dbid, classid, objid) = (0, {class}, copy.oid)
         ), roles as (
             insert into pg_shdepend select dbid, classid, copy.oid, objsubid, refclassid, refobjid, deptype
             from copy, source, pg_shdepend where (dbid, classid, objid) = (0, {class}, source.oid)
         )"
    )
}
