//! To try it: `rightsize run --postgres --redis -- cargo run`.

use std::env;

use anyhow::Context;
use sqlx::PgPool;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let setting = |name| env::var(name).with_context(|| format!("`{name}` is not set"));
    let db = PgPool::connect(&setting("DATABASE_URL")?).await?;
    let routes = shop::open(db, &setting("REDIS_URL")?).await?;
    let listener =
        TcpListener::bind(setting("ADDRESS").as_deref().unwrap_or("127.0.0.1:8080")).await?;
    println!("open at {}", listener.local_addr()?);
    Ok(axum::serve(listener, routes).await?)
}
