//! Copying, opening, closing and dropping a database.

use std::io;
use std::time::{Duration, Instant};

use super::client::identifier;
use super::control::Control;
use crate::scale_timeout;

const SESSION_END_LIMIT: Duration = Duration::from_secs(5);

/// The copy takes no connections.
pub(super) async fn copy(control: &Control, source: &str, name: &str) -> io::Result<()> {
    let sql = |version| {
        // The default since 15 goes block by block through the log, and takes three times as long.
        let strategy = if version >= 15 { "strategy file_copy" } else { "" };
        format!(
            "create database {name} template {} allow_connections false connection limit 0 {strategy}",
            identifier(source)
        )
    };
    control.query_for_version(sql).await.map(drop)
}

pub(super) async fn remove(control: &Control, name: &str) -> io::Result<()> {
    let sql = |version| {
        let force = if version >= 13 { "with (force)" } else { "" };
        format!("drop database if exists {} {force}", identifier(name))
    };
    control.query_for_version(sql).await.map(drop)
}

pub(super) async fn open(control: &Control, name: &str) -> io::Result<()> {
    allow_connections(control, name, true).await
}

/// Refuses new sessions, and ends those that there are. False if one would not end.
pub(super) async fn close(control: &Control, name: &str) -> io::Result<bool> {
    // A session that is logging in holds a lock on its database until it shows among the others.
    let end_sessions = "
        select pg_terminate_backend(pid) from pg_database closed, lateral (
            select pid from pg_lock_status() where (classid, objid) = (closed.tableoid, closed.oid)
            union all select pid from pg_stat_get_activity(null) where datid = closed.oid
        ) sessions where datname = $1 and pid is not null";
    allow_connections(control, name, false).await?;
    let deadline = Instant::now() + scale_timeout(SESSION_END_LIMIT);
    while !control.call(end_sessions, &[name]).await?.is_empty() {
        if Instant::now() > deadline {
            return Ok(false);
        }
        // The server's own commands would wait for them too, but in steps of 100 ms.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok(true)
}

/// Unlike `alter database`, it passes over a database that a test has dropped.
async fn allow_connections(control: &Control, name: &str, is_allowed: bool) -> io::Result<()> {
    let sql = "update pg_database set datallowconn = $2 where datname = $1";
    control.call(sql, &[name, &is_allowed.to_string()]).await.map(drop)
}

/// Gives a copy what `create database` leaves out: its source's owner, grants, limit of connections,
/// comment and labels, what `alter database … set` has set, and the roles that it depends on.
pub(super) async fn inherit(
    control: &Control,
    source: &str,
    copy: &str,
    takes_connections: bool,
) -> io::Result<()> {
    let sql = "
        with source as (select tableoid as class, oid, datdba, datacl, datconnlimit from pg_database where datname = $1),
        copy as (
            update pg_database copy set datallowconn = $3, datdba = source.datdba,
                datacl = source.datacl, datconnlimit = source.datconnlimit
            from source where copy.datname = $2 returning copy.oid
        ), settings as (
            insert into pg_db_role_setting select copy.oid, setrole, setconfig
            from copy, source, pg_db_role_setting where setdatabase = source.oid
        ), comment as (
            insert into pg_shdescription select copy.oid, classoid, description
            from copy, source, pg_shdescription where (objoid, classoid) = (source.oid, class)
        ), labels as (
            insert into pg_shseclabel select copy.oid, classoid, provider, label
            from copy, source, pg_shseclabel where (objoid, classoid) = (source.oid, class)
        ), creator as (
            delete from pg_shdepend using copy, source where (dbid, classid, objid) = (0, class, copy.oid)
        )
        insert into pg_shdepend select dbid, classid, copy.oid, objsubid, refclassid, refobjid, deptype
        from copy, source, pg_shdepend where (dbid, classid, objid) = (0, class, source.oid)";
    control.call(sql, &[source, copy, &takes_connections.to_string()]).await.map(drop)
}
