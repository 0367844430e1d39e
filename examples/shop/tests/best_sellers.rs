mod common;

use anyhow::Result;
use common::{App, Cache};
use reqwest::StatusCode;
use serde_json::json;

#[rightsize::test]
async fn products_are_ranked_by_items_sold(app: &App) -> Result<()> {
    app.order("mug", 1).await?;
    app.order("mug", 1).await?;
    app.order("kettle", 3).await?;

    assert_eq!(app.get("/best-sellers").await?, json!(["kettle", "mug"]));
    Ok(())
}

#[rightsize::test]
async fn orders_are_taken_while_redis_is_down(app: &App, cache: &Cache) -> Result<()> {
    cache.stop().await?;

    assert_eq!(app.order("mug", 1).await?, StatusCode::CREATED);
    assert_eq!(app.get("/orders").await?[0]["sku"], "mug");
    Ok(())
}
