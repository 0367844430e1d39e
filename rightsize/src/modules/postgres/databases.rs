//! Copying, opening, closing and dropping a database.

use std::io;
use std::time::{Duration, Instant};

use super::client::{identifier, literal};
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
    control.query(&allow_connections(name, true)).await.map(drop)
}

/// Refuses new sessions, and ends those that there are. False if one would not end.
pub(super) async fn close(control: &Control, name: &str) -> io::Result<bool> {
    let oid = format!("(select oid from pg_database where datname = {})", literal(name));
    // A session that is logging in holds a lock on its database until it shows among the others.
    let end_sessions = format!(
        "select pg_terminate_backend(pid) from (
             select pid from pg_locks where classid = 'pg_database'::regclass and objid = {oid}
             union all select pid from pg_stat_get_activity(null) where datid = {oid}
         ) sessions where pid is not null"
    );
    let first = format!("begin; {}; commit; {end_sessions}", allow_connections(name, false));
    let deadline = Instant::now() + scale_timeout(SESSION_END_LIMIT);
    let mut ended = control.query(&first).await?;
    // The server's own commands would wait for them too, but in steps of 100 ms.
    while !ended.is_empty() && Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(1)).await;
        ended = control.query(&end_sessions).await?;
    }
    Ok(ended.is_empty())
}

/// Unlike `alter database`, it passes over a database that a test has dropped.
fn allow_connections(name: &str, is_allowed: bool) -> String {
    format!("update pg_database set datallowconn = {is_allowed} where datname = {}", literal(name))
}

/// SQL that gives a copy what `create database` leaves out: its source's owner, grants, limit of
/// connections, comment and labels, what `alter database … set` has set, and the roles that it depends on.
pub(super) fn inherit(source: &str, copy: &str, takes_connections: bool) -> String {
    let (source, class) = (literal(source), "'pg_database'::regclass");
    format!(
        "with source as (select * from pg_database where datname = {source}),
         copy as (
             update pg_database copy set datallowconn = {takes_connections}, datdba = source.datdba,
                 datacl = source.datacl, datconnlimit = source.datconnlimit
             from source where copy.datname = '{copy}' returning copy.oid
         ), settings as (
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
         )
         insert into pg_shdepend select dbid, classid, copy.oid, objsubid, refclassid, refobjid, deptype
         from copy, source, pg_shdepend where (dbid, classid, objid) = (0, {class}, source.oid)"
    )
}
