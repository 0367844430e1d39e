//! A small shop. Products and orders are in Postgres, and the ranking of best sellers in Redis.

mod error;
mod orders;
mod products;

use std::env;

use anyhow::Context;
use axum::Router;
use axum::routing::get;
use redis::aio::MultiplexedConnection;
use sqlx::PgPool;
use tokio::net::TcpListener;

#[derive(Clone)]
struct Stores {
    db: PgPool,
    cache: MultiplexedConnection,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setting = |name| env::var(name).with_context(|| format!("`{name}` is not set"));
    let db = PgPool::connect(&setting("DATABASE_URL")?).await?;
    let cache =
        redis::Client::open(setting("REDIS_URL")?)?.get_multiplexed_async_connection().await?;
    let routes = Router::new()
        .route("/health", get(async || "ok"))
        .route("/products/{sku}", get(products::show))
        .route("/best-sellers", get(products::best_sellers))
        .route("/orders", get(orders::list).post(orders::place))
        .with_state(Stores { db, cache });
    let listener = TcpListener::bind("0.0.0.0:8080").await?;
    println!("open on port 8080");
    Ok(axum::serve(listener, routes).await?)
}
