//! How real clients cope with a network that breaks.

mod common;

use std::time::Duration;

use anyhow::Result;
use common::{Cache, Db, Products, Shop};
use redis::{Client, Connection, TypedCommands};
use reqwest::StatusCode;
use rightsize::modules::Redis;
use rightsize::{Link, Network, Wait};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

rightsize::containers! {
    /// This test's own way to the server that all tests share.
    Wire(db: &Db): Link = Link::to(db.url());
    WiredPool(wire: &Wire): PgPool = async {
        PgPoolOptions::new().acquire_timeout(Duration::from_secs(2)).connect(&wire.url()).await?
    };
    WiredApp(pool: &WiredPool, cache: &Cache, _: &Products): Shop =
        async { Shop::serve(pool, &cache.url()).await? };

    Net: Network = Network::new();
    Primary(net: &Net): Redis = Redis::builder()
        .with_network(net)
        .with_network_alias("primary")
        .with_command(["redis-server", "--repl-diskless-sync-delay", "0"]);
    Replica(net: &Net, _: &Primary): Redis = Redis::builder()
        .with_network(net)
        .with_command(["redis-server", "--replicaof", "primary", "6379"])
        .waiting_for(Wait::for_log_message("sync: Finished with success"));
}

#[rightsize::test]
async fn the_pool_recovers_from_a_cut(app: &WiredApp, wire: &Wire) -> Result<()> {
    assert_eq!(app.order("mug", 1).await?, StatusCode::CREATED);

    wire.cut();
    assert_eq!(app.order("mug", 2).await?, StatusCode::INTERNAL_SERVER_ERROR);

    wire.heal();
    assert_eq!(app.order("mug", 3).await?, StatusCode::CREATED);
    assert_eq!(app.get("/orders").await?.as_array().map(Vec::len), Some(2));
    Ok(())
}

#[rightsize::test]
async fn a_replica_catches_up_after_a_partition(
    net: &Net,
    primary: &Primary,
    replica: &Replica,
) -> Result<()> {
    let mut writer = Client::open(primary.url())?.get_connection()?;
    let mut reader = Client::open(replica.url())?.get_connection()?;
    writer.set("best-seller", "mug")?;
    assert!(is_replicated(&mut writer, 10_000)?);

    net.partition(&[replica]).await?;
    writer.set("best-seller", "kettle")?;
    assert!(!is_replicated(&mut writer, 200)?);
    assert_eq!(reader.get("best-seller")?.as_deref(), Some("mug"));

    net.heal().await?;
    assert!(is_replicated(&mut writer, 10_000)?);
    assert_eq!(reader.get("best-seller")?.as_deref(), Some("kettle"));
    Ok(())
}

/// Whether the replica confirms this connection's writes within so many milliseconds.
fn is_replicated(writer: &mut Connection, milliseconds: u32) -> Result<bool> {
    Ok(redis::cmd("WAIT").arg(1).arg(milliseconds).query(writer)?)
}
