//! A small shop. Products and orders are in Postgres, and the ranking of best sellers in Redis.

mod error;
mod orders;
mod products;

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use redis::aio::MultiplexedConnection;
use sqlx::PgPool;

#[derive(Clone)]
struct Stores {
    db: PgPool,
    cache: MultiplexedConnection,
}

/// Brings the database up to date.
///
/// ```
/// use rightsize::modules::Postgres;
///
/// rightsize::containers! {
///     Pg: Postgres = Postgres::builder();
///     Pool(pg: &Pg): sqlx::PgPool = async { sqlx::PgPool::connect(&pg.url()).await? };
/// }
///
/// # #[tokio::main]
/// # async fn main() -> anyhow::Result<()> {
/// let pool = rightsize::start::<Pool>().await?;
/// shop::migrate(&pool).await?;
/// assert!(sqlx::query("table orders").fetch_all(&*pool).await?.is_empty());
/// # Ok(())
/// # }
/// ```
pub async fn migrate(db: &PgPool) -> anyhow::Result<()> {
    Ok(sqlx::migrate!().run(db).await?)
}

/// Migrates the database, and gives the shop's routes.
pub async fn open(db: PgPool, redis_url: &str) -> anyhow::Result<Router> {
    migrate(&db).await?;
    // The client's own limits, of a second at most, are too short for a busy machine.
    let patience = Some(Duration::from_secs(30));
    let config = redis::AsyncConnectionConfig::new()
        .set_connection_timeout(patience)
        .set_response_timeout(patience);
    let client = redis::Client::open(redis_url)?;
    let cache = client.get_multiplexed_async_connection_with_config(&config).await?;
    Ok(Router::new()
        .route("/products/{sku}", get(products::show))
        .route("/best-sellers", get(products::best_sellers))
        .route("/orders", get(orders::list).post(orders::place))
        .with_state(Stores { db, cache }))
}
