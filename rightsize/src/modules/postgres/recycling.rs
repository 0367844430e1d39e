//! Making a new fork out of a used one.
//!
//! A database is a directory, and its entries in the server's catalogs. A fork's files are dated far in
//! the past, so the kernel's clock shows which of them anything has written to. Those are copied from the
//! template again, and the directory goes to a new database. Nothing that a session can set or reset
//! has a part in that, and all that the server remembers of the old database goes with its id.

use std::io;

use super::client::literal;
use super::control::Control;
use super::databases;
use super::template::{SHELL, TEMPLATE};
use crate::modules::support::random_hex;

/// More used forks than this are dropped.
const USED_LIMIT: usize = 16;

const BACKDATE: &str = "touch -t 198001020000";

const IS_USED: &str = "starts_with(datname, 'rz_used_')";

/// Whether the server is one whose directories we may change.
const IS_ALLOWED: &str = "
    -- A replica or an archive would not hear of it, nor would a base backup that is to become one.
    current_setting('archive_mode') = 'off'
    and not exists (select from pg_stat_get_wal_senders() join pg_stat_get_activity(null) using (pid) where datid is null)
    and not exists (select from pg_get_replication_slots() where slot_type = 'physical')
    and not exists (select from pg_hba_file_rules() where 'replication' = any(database)
        and address not in ('127.0.0.1', '::1', 'localhost'))
    -- A database might have further directories.
    and not exists (select from pg_tablespace where oid >= 16384)
    -- Before this version, a worker might visit a database that is marked as invalid.
    and (current_setting('autovacuum') = 'off' or current_setting('server_version_num')::int >= 150004)";

/// What is left of a used fork that has been taken: a database that is only to be dropped.
pub(super) struct Husk(pub(super) String);

/// Dates a new copy's files. If that fails they all count as changed, which is only slower.
pub(super) async fn backdate(control: &Control, fork: &str) {
    let script = format!("read fork && find base/$fork -exec {BACKDATE} {{}} +");
    let _ = control.query(&run_script(&script, &[fork])).await;
}

/// Keeps a fork that is closed and has no sessions, under another name. False if it is to be dropped.
pub(super) async fn set_aside(control: &Control, fork: &str) -> io::Result<bool> {
    // A limit of -2 marks it as invalid. Its claims on roles go now, so that those can be dropped.
    let sql = format!(
        "with used as (
             update pg_database fork set datname = $2, datconnlimit = -2
             where datname = $1 and not datistemplate and {IS_ALLOWED}
             and exists (select from pg_database where datname = '{SHELL}')
             and (select count(*) from pg_database where {IS_USED}) < {USED_LIMIT}
             and not exists (select from pg_get_replication_slots() where datoid = fork.oid)
             and not exists (select from pg_prepared_xact() where dbid = fork.oid)
             and not exists (select from pg_subscription where subdbid = fork.oid)
             returning oid
         ), roles as (
             delete from pg_shdepend where dbid = (table used)
             or (dbid, classid, objid) = (0, 'pg_database'::regclass, (table used))
         )
         table used"
    );
    Ok(!control.call(&sql, &[fork, &format!("rz_used_{}", random_hex())]).await?.is_empty())
}

/// Takes a used fork in one statement, so the processes of a run need agree on nothing but the server.
pub(super) async fn take(control: &Control) -> io::Result<Option<Husk>> {
    let sql = format!(
        "update pg_database set datname = $1
         where oid = (select oid from pg_database where {IS_USED} limit 1 for update skip locked)
         and {IS_ALLOWED}
         returning datname"
    );
    Ok(control.call(&sql, &[&format!("rz_husk_{}", random_hex())]).await?.pop().map(Husk))
}

/// Makes `fork`, which is then as a new copy of the template would be.
pub(super) async fn renew(control: &Control, Husk(used): &Husk, fork: &str) -> io::Result<()> {
    // It begins with a checkpoint that writes out every buffer, those of unlogged tables too.
    databases::copy(control, SHELL, fork).await?;
    let script = format!("backdate='{BACKDATE}'\n{}", include_str!("renew.sh"));
    control.query(&run_script(&script, &[TEMPLATE, used, fork])).await.map(drop)
}

/// SQL that has the server run a script in its data directory, with these databases' ids as its input.
fn run_script(script: &str, databases: &[&str]) -> String {
    let id =
        |name: &&str| format!("(select oid from pg_database where datname = {})", literal(name));
    let ids: Vec<_> = databases.iter().map(id).collect();
    // A checkout on Windows may have changed the script's line ends.
    format!("copy (select {}) to program {}", ids.join(", "), literal(&script.replace('\r', "")))
}
