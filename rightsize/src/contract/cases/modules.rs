//! Real servers, through their modules.

use super::prelude::*;
use crate::modules::{Postgres, Redis};

/// The rows of a query, sent once, over TCP, with the credentials of the module's URL.
async fn sql(postgres: &Postgres, query: &str) -> Outcome<String> {
    let url = postgres.url().replace(&format!(":{}/", postgres.mapped_port(5432)?), ":5432/");
    postgres.sh(&format!("psql '{url}' -Atc '{query}'")).await
}

pub(super) async fn postgres_answers_its_first_query_after_a_slow_init() -> Outcome {
    // The server that runs this announces that it is ready, and is then shut down.
    let script = "select pg_sleep(2); create table slow as select 42 as answer;";
    let postgres = Postgres::builder()
        .with_copy_content(script, "/docker-entrypoint-initdb.d/slow.sql")
        .start()
        .await?;
    assert_eq!(sql(&postgres, "select answer from slow").await?, "42");
    Ok(())
}

pub(super) async fn postgres_is_restored_as_its_module_with_its_tables() -> Outcome {
    require!(checkpoint);
    let source = Postgres::builder().with_username("shop").with_database("orders").start().await?;
    sql(&source, "create table kept as select 42 as answer").await?;
    let checkpoint = source.checkpoint().await?;
    source.stop().await?;
    let restored = Postgres::builder_from(&checkpoint).start().await?;
    assert_eq!(sql(&restored, "select current_user, answer from kept").await?, "shop|42");
    Ok(())
}

pub(super) async fn redis_is_restored_as_its_module_with_its_saved_keys() -> Outcome {
    require!(checkpoint);
    let source = Redis::builder().start().await?;
    source.sh("redis-cli set answer 42; redis-cli save").await?;
    let restored = Redis::builder_from(&source.checkpoint().await?).start().await?;
    assert_eq!(restored.sh("redis-cli get answer").await?, "42");
    Ok(())
}
