mod common;

use anyhow::Result;
use common::{App, Pool, Products, Shop};
use reqwest::StatusCode;
use rightsize::modules::Redis;
use serde_json::json;

rightsize::containers! {
    /// A test that stops a server needs one of its own.
    OwnRedis: Redis = Redis::builder();
    AppOnOwnRedis(pool: &Pool, redis: &OwnRedis, _: &Products): Shop =
        async { Shop::serve(pool, &redis.url()).await? };
}

#[rightsize::test]
async fn products_are_ranked_by_items_sold(app: &App) -> Result<()> {
    app.order("mug", 1).await?;
    app.order("mug", 1).await?;
    app.order("kettle", 3).await?;

    assert_eq!(app.get("/best-sellers").await?, json!(["kettle", "mug"]));
    Ok(())
}

#[rightsize::test]
async fn orders_are_taken_while_redis_is_down(app: &AppOnOwnRedis, redis: &OwnRedis) -> Result<()> {
    redis.stop().await?;

    assert_eq!(app.order("mug", 1).await?, StatusCode::CREATED);
    assert_eq!(app.get("/orders").await?[0]["sku"], "mug");
    Ok(())
}
