use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use redis::AsyncCommands;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use crate::error::Error;
use crate::{Stores, products};

#[derive(Deserialize)]
pub struct NewOrder {
    sku: String,
    quantity: i32,
}

#[derive(FromRow, Serialize)]
pub struct Order {
    id: i32,
    sku: String,
    quantity: i32,
    total_cents: i64,
}

/// One statement, so that two buyers cannot both get the last item.
const PLACE: &str = "
    with taken as (
        update products set stock = stock - $2 where sku = $1 and stock >= $2 returning price_cents
    )
    insert into orders (sku, quantity, total_cents)
    select $1, $2, price_cents::bigint * $2 from taken
    returning *";

pub async fn place(
    mut stores: State<Stores>,
    Json(NewOrder { sku, quantity }): Json<NewOrder>,
) -> Result<(StatusCode, Json<Order>), Error> {
    if quantity < 1 {
        return Err(Error::BadQuantity);
    }
    products::find(&stores.db, &sku).await?;
    let placed = sqlx::query_as(PLACE).bind(&sku).bind(quantity).fetch_optional(&stores.db).await?;
    let order = placed.ok_or(Error::OutOfStock)?;
    // The order stands even if the ranking misses it.
    if let Err(error) = stores.cache.zincr::<_, _, _, f64>(products::SALES, &sku, quantity).await {
        eprintln!("a sale of `{sku}` is not ranked: {error}");
    }
    Ok((StatusCode::CREATED, Json(order)))
}

pub async fn list(stores: State<Stores>) -> Result<Json<Vec<Order>>, Error> {
    Ok(Json(sqlx::query_as("select * from orders order by id").fetch_all(&stores.db).await?))
}
