mod common;

use anyhow::Result;
use common::{App, Db};
use reqwest::StatusCode;
use serde_json::json;

#[rightsize::test]
async fn an_order_is_listed_and_lowers_the_stock(app: &App) -> Result<()> {
    assert_eq!(app.order("mug", 2).await?, StatusCode::CREATED);

    let order = json!({ "id": 1, "sku": "mug", "quantity": 2, "total_cents": 1600 });
    assert_eq!(app.get("/orders").await?, json!([order]));
    assert_eq!(app.get("/products/mug").await?["stock"], 38);
    Ok(())
}

#[rightsize::test]
async fn a_refused_order_leaves_no_trace(app: &App) -> Result<()> {
    assert_eq!(app.order("teapot", 1).await?, StatusCode::NOT_FOUND);
    assert_eq!(app.order("mug", 0).await?, StatusCode::UNPROCESSABLE_ENTITY);
    assert_eq!(app.order("mug", 41).await?, StatusCode::CONFLICT);

    assert_eq!(app.get("/orders").await?, json!([]));
    Ok(())
}

/// `db` is the very database that `app` was given.
#[rightsize::test]
async fn the_last_item_is_sold_once(app: &App, db: &Db) -> Result<()> {
    db.execute("update products set stock = 1 where sku = 'kettle'").await?;

    let (first, second) = tokio::try_join!(app.order("kettle", 1), app.order("kettle", 1))?;
    let mut answers = [first, second];
    answers.sort();
    assert_eq!(answers, [StatusCode::CREATED, StatusCode::CONFLICT]);
    Ok(())
}
