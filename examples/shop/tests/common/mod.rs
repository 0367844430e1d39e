//! The fixtures of every test file, under `cargo test` and `cargo nextest run` alike.

#![allow(dead_code, reason = "each test file uses only some of this")]

use anyhow::Result;
use reqwest::{Client, StatusCode};
use rightsize::containers;
use rightsize::modules::{Database, Postgres, Redis, RedisDatabase};
use serde_json::{Value, json};
use sqlx::PgPool;
use tokio::net::TcpListener;

containers! {
    /// One server for the whole run. Later runs start from its state, until a migration changes.
    #[shared]
    pub Pg: Postgres = Postgres::builder().with_sqlx_migrations("migrations");

    /// A private copy of the migrated database for each test.
    pub Db(pg: &Pg): Database = pg.fork();
    pub Pool(db: &Db): PgPool = async { PgPool::connect(&db.url()).await? };
    pub Products(db: &Db): () = async { db.execute_path("tests/fixtures/products.sql").await? };

    #[shared]
    pub Keys: Redis = Redis::builder();
    pub Cache(keys: &Keys): RedisDatabase = keys.fork();

    /// The service runs in the test's own process, so a handler's panic is in the test's output.
    pub App(pool: &Pool, cache: &Cache, _: &Products): Shop =
        async { Shop::serve(pool, &cache.url()).await? };
}

/// A client of a running shop.
pub struct Shop {
    client: Client,
    url: String,
}

impl Shop {
    pub async fn serve(pool: &PgPool, redis_url: &str) -> Result<Self> {
        let routes = shop::open(pool.clone(), redis_url).await?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { client: Client::builder().no_proxy().build()?, url })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        let response = self.client.get(format!("{}{path}", self.url)).send().await?;
        Ok(response.error_for_status()?.json().await?)
    }

    pub async fn order(&self, sku: &str, quantity: i32) -> Result<StatusCode> {
        let request = self.client.post(format!("{}/orders", self.url));
        Ok(request.json(&json!({ "sku": sku, "quantity": quantity })).send().await?.status())
    }
}
