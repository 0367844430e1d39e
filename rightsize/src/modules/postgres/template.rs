//! The frozen copy of the database from which forks are made.

use std::io;

use super::client::{Client, literal};
use super::control::Control;
use super::databases;
use crate::{BoxError, Error};

/// Changes with what a cached or reused server must hold.
pub(super) const FORMAT: u32 = 1;

pub(super) const TEMPLATE: &str = "rightsize_template";

/// The template's entries in the server's catalogs, with no files. A copy of it costs next to nothing.
pub(super) const SHELL: &str = "rightsize_shell";

/// The recovery from a crash empties every unlogged table, in the template too. Where that would lose
/// rows, this one holds a row, so that the loss can be told.
const CRASH_WITNESS: &str = "public.rightsize_crash_witness";

/// A larger template is not cached, lest it push the state past the cache's limit.
const CACHED_SIZE_LIMIT: u64 = 512 << 20;

/// Reads every row. A row's first reader writes a hint into it, and a fork whose test did that would
/// have a file to put back.
pub(super) async fn set_hint_bits(control: &Control) {
    let read_all = "
        set lock_timeout = 1; set jit = off; set max_parallel_workers_per_gather = 0;
        set enable_indexonlyscan = off; set enable_bitmapscan = off;
        do $$ declare name regclass; begin
            for name in select oid from pg_class where relkind in ('r', 'm', 't') and relispopulated
                and relpersistence <> 't' and not relisshared and pg_relation_size(oid) > 0
            loop execute format('select count(*) from only %s', name); end loop;
        end $$";
    // Without the hints, forks are only slower.
    if let Ok(mut client) = Client::connect(&control.login, &control.login.database).await {
        let _ = client.query(read_all).await;
    }
}

/// Ends a set-up. Where a warm start copies no files, the template is made now, so that it is cached.
pub(super) async fn finish(control: &Control) -> Result<(), BoxError> {
    set_hint_bits(control).await;
    // A restored server has those of its original.
    let outdated = format!(
        "select datname from pg_database where datname in ('{TEMPLATE}', '{SHELL}')
         or datname ~ '^rz_(fork|used|husk)_' and not datallowconn"
    );
    for name in control.query(&outdated).await? {
        databases::remove(control, &name).await?;
    }
    let is_small = format!(
        "select where pg_database_size({}) <= {CACHED_SIZE_LIMIT}",
        literal(&control.login.database)
    );
    if crate::capabilities().await?.layers && !control.query(&is_small).await?.is_empty() {
        freeze(control).await?;
    }
    Ok(())
}

/// Has a server that has just started ready for forks.
pub(super) async fn provide(control: &Control) -> io::Result<()> {
    let template = format!("select from pg_database where datname = '{TEMPLATE}'");
    if control.query(&template).await?.is_empty() {
        return freeze(control).await;
    }
    // A start deletes the cache of each database's catalog, and the first session writes it again.
    databases::open(control, TEMPLATE).await?;
    let _ = Client::connect(&control.login, TEMPLATE).await;
    databases::close(control, TEMPLATE).await.map(drop)
}

/// Copies the database as it is now.
async fn freeze(control: &Control) -> io::Result<()> {
    // The user's authentication method may keep us out.
    let witness = if has_unlogged_rows(control).await.unwrap_or(true) {
        format!("create unlogged table {CRASH_WITNESS} as select")
    } else {
        String::new()
    };
    control.query(&format!("drop table if exists {CRASH_WITNESS}; {witness}")).await?;
    let source = &control.login.database;
    // A seed's pool may still be connected, and would connect again.
    databases::close(control, source).await?;
    databases::copy(control, source, TEMPLATE).await?;
    databases::open(control, source).await?;
    databases::inherit(control, source, TEMPLATE, false).await?;
    let make_shell = format!(
        "with shell as (
             insert into pg_database select shell.*
             from pg_database template, json_populate_record(template, json_build_object(
                 'oid', pg_nextoid('pg_database', 'oid', 'pg_database_oid_index'),
                 'datname', '{SHELL}', 'datdba', (select oid from pg_roles where rolname = current_user), 'datacl', null
             )) shell where template.datname = '{TEMPLATE}' returning oid
         )
         insert into pg_shdepend select shell.oid, classid, objid, objsubid, refclassid, refobjid, deptype
         from shell, pg_shdepend where dbid = (select oid from pg_database where datname = '{TEMPLATE}')"
    );
    // `pg_nextoid` came with version 12. With no shell, nothing is recycled.
    let sql = |version| if version >= 12 { make_shell.clone() } else { String::new() };
    control.query_for_version(sql).await.map(drop)
}

/// It is also the database's first session, which writes a cache of its catalog. With that in the
/// template, each fork's first session takes half as long.
async fn has_unlogged_rows(Control { login, .. }: &Control) -> io::Result<bool> {
    let filled = "select 1 from pg_class
                  where relpersistence = 'u' and relkind = 'r' and pg_relation_size(oid) > 0";
    Ok(!Client::connect(login, &login.database).await?.query(filled).await?.is_empty())
}

/// Fails if the template has lost rows.
pub(super) async fn check(control: &Control) -> Result<(), BoxError> {
    let crash = "select where pg_relation_size(to_regclass($1)) = 0";
    if control.call(crash, &[CRASH_WITNESS]).await?.is_empty() {
        return Ok(());
    }
    let problem = "the server has crashed, and its recovery has emptied the unlogged tables \
                   that forks copy";
    let hint = "give a test that kills the server or one of its processes a server of its own";
    Err(Error::invalid(problem, hint).into())
}
