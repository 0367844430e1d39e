//! What keeps a fork from being dropped, even by force.

use std::io;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::client::{Client, Login, identifier, literal};
use super::server::control_database;
use crate::scale_timeout;

const STREAM_END_LIMIT: Duration = Duration::from_secs(5);

/// Gives a row for each thing that does.
pub(super) fn obstacles(fork: &str) -> String {
    let fork = literal(fork);
    format!(
        "select 1 from pg_replication_slots where database = {fork} and active
         union all select 1 from pg_prepared_xacts where database = {fork}
         union all select 1 from pg_database where datname = {fork}
             and (datistemplate or oid in (select subdbid from pg_subscription))"
    )
}

pub(super) async fn clear_obstacles(login: &Login, fork: &str) -> io::Result<()> {
    // The user's authentication method may keep us out. The drop then says what is left.
    if let Ok(client) = Client::connect(login, fork).await {
        end_work_within(client).await?;
    }
    let mut client = Client::connect(login, control_database(&login.database)).await?;
    // Closed, so that a client cannot come back. Its limit keeps it from passing for a spare.
    let close = "with is_template false allow_connections false connection limit 0";
    client.query(&format!("alter database {} {close}", identifier(fork))).await?;
    // A slot that is not in use goes with its database.
    let end_streams = format!(
        "select pg_terminate_backend(active_pid) from pg_replication_slots
         where database = {} and active",
        literal(fork)
    );
    let ended = async {
        while !client.query(&end_streams).await?.is_empty() {
            sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    };
    timeout(scale_timeout(STREAM_END_LIMIT), ended).await.unwrap_or(Ok(()))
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
