//! Ending a fork, whatever is still going on in it.

use std::io;

use super::client::{Client, identifier, literal};
use super::control::Control;
use super::{databases, recycling};

/// Keeps it for recycling if it is fit for that, and drops it if not.
pub(super) async fn retire(control: &Control, fork: &str) -> io::Result<()> {
    if databases::close(control, fork).await? && recycling::set_aside(control, fork).await? {
        return Ok(());
    }
    if !control.query(&obstacles(fork)).await?.is_empty() {
        clear_obstacles(control, fork).await?;
    }
    // A replication slot that is not in use goes with its database.
    databases::remove(control, fork).await
}

/// Gives a row for each thing that keeps a fork from being dropped, even by force.
fn obstacles(fork: &str) -> String {
    let fork = literal(fork);
    format!(
        "select 1 from pg_prepared_xacts where database = {fork}
         union all select 1 from pg_database where datname = {fork}
             and (datistemplate or oid in (select subdbid from pg_subscription))"
    )
}

async fn clear_obstacles(control: &Control, fork: &str) -> io::Result<()> {
    let reopen = "is_template false allow_connections true";
    control.query(&format!("alter database {} {reopen}", identifier(fork))).await?;
    // The user's authentication method may keep us out. The drop then says what is left.
    if let Ok(client) = Client::connect(&control.login, fork).await {
        end_work_within(client).await?;
    }
    databases::close(control, fork).await.map(drop)
}

/// Only a session of the fork itself can end its prepared transactions and subscriptions.
async fn end_work_within(mut client: Client) -> io::Result<()> {
    let statements = "
        select format('rollback prepared %L', gid) from pg_prepared_xacts
        where database = current_database()
        union all
        select format(step, subname) from pg_subscription, unnest(array[
            'alter subscription %I disable',
            'alter subscription %I set (slot_name = none)',
            'drop subscription %I'
        ]) step where subdbid = (select oid from pg_database where datname = current_database())";
    for statement in client.query(statements).await? {
        client.query(&statement).await?;
    }
    Ok(())
}
