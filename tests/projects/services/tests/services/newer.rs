//! Later versions than the modules' defaults, whose images are laid out otherwise.

use anyhow::Result;
use redis::Commands;
use rightsize::Container;
use rightsize::modules::{Postgres, Redis};

use crate::new_seed_key;

const POSTGRES: &str = "postgres:18-alpine";

async fn ask(server: &Container, database: &str, sql: &str) -> Result<String> {
    let output = server.exec(["psql", "-U", "test", "-d", database, "-Atc", sql]).await?;
    Ok(output.check()?.trim().to_owned())
}

#[rightsize::test]
async fn postgres_18_keeps_its_own_layout_cold_and_warm() -> Result<()> {
    let script = format!("-- {}\ncreate table t as select random()", new_seed_key());
    let mut tokens = Vec::new();
    for _ in 0..2 {
        let postgres =
            Postgres::builder().with_image(POSTGRES).with_init_sql(&script).start().await?;
        let fork = postgres.fork().start().await?;
        for statement in ["create table u (n int)", "insert into u values (1)"] {
            fork.execute(statement).await?;
        }
        assert_eq!(ask(&postgres, fork.name(), "table u").await?, "1");
        let directory = ask(&postgres, "test", "show data_directory").await?;
        assert_eq!(directory, "/var/lib/postgresql/18/docker");
        assert!(!postgres.logs().await?.contains("MD5"));
        tokens.push(ask(&postgres, fork.name(), "table t").await?);
    }
    assert_eq!(tokens[0], tokens[1], "the second has started cold");
    Ok(())
}

#[rightsize::test]
async fn postgres_18_serves_the_data_that_a_checkpoint_brings() -> Result<()> {
    let plain = Container::builder(POSTGRES)
        .with_env("POSTGRES_USER", "test")
        .with_env("POSTGRES_PASSWORD", "other")
        .with_env("POSTGRES_INITDB_ARGS", "--no-sync")
        .with_exposed_port(5432);
    let plain = plain.start().await?;
    ask(&plain, "test", "create table t as select 7").await?;
    let restored = Postgres::builder_from(&plain.checkpoint().await?).start().await?;
    assert_eq!(ask(&restored, restored.fork().start().await?.name(), "table t").await?, "7");
    Ok(())
}

#[rightsize::test]
async fn redis_8_has_no_volume_and_still_starts_warm() -> Result<()> {
    let key = new_seed_key();
    let add = |redis: &Redis, amount: i64| redis::Client::open(redis.url())?.incr("visits", amount);
    for amount in [10, 20] {
        let seed = move |redis| async move { Ok(add(&redis, amount).map(|_: i64| ())?) };
        let redis = Redis::builder().with_image("redis:8-alpine").seed(seed).with_seed_key(&key);
        let redis = redis.start().await?;
        assert_eq!(add(&redis, 1)?, 11);
        let fork = redis.fork().start().await?;
        assert_eq!(redis::Client::open(fork.url())?.get::<_, i64>("visits")?, 10);
    }
    Ok(())
}
