use axum::Json;
use axum::extract::{Path, State};
use redis::AsyncCommands;
use serde::Serialize;
use sqlx::{FromRow, PgPool};

use crate::Stores;
use crate::error::Error;

/// A sorted set of products, scored by the number sold.
pub const SALES: &str = "sales";

#[derive(FromRow, Serialize)]
pub struct Product {
    sku: String,
    price_cents: i32,
    stock: i32,
}

pub async fn find(db: &PgPool, sku: &str) -> Result<Product, Error> {
    let query = sqlx::query_as("select * from products where sku = $1").bind(sku);
    query.fetch_optional(db).await?.ok_or(Error::UnknownProduct)
}

pub async fn show(stores: State<Stores>, sku: Path<String>) -> Result<Json<Product>, Error> {
    find(&stores.db, &sku).await.map(Json)
}

pub async fn best_sellers(mut stores: State<Stores>) -> Result<Json<Vec<String>>, Error> {
    Ok(Json(stores.cache.zrevrange(SALES, 0, 9).await?))
}
