//! Tests that start from the project's own `compose.yaml`.

use anyhow::Result;
use reqwest::{Client, StatusCode};
use rightsize::modules::{Database, Postgres};
use rightsize::{Compose, Image, containers};
use serde_json::json;
use sqlx::PgPool;

containers! {
    /// The whole stack, with the program that cargo has just built in place of the file's image.
    #[shared]
    Stack: Compose = Compose::builder("compose.yaml")
        .with_service("app", |app| app.with_image(Image::from_binary(env!("CARGO_BIN_EXE_shop"))));

    /// The file's Postgres alone, with warm starts and a database for each test.
    #[shared]
    Pg: Postgres = Postgres::builder()
        .with_compose_service("compose.yaml", "db")
        .with_sqlx_migrations("migrations");
    Db(pg: &Pg): Database = pg.fork();
}

#[rightsize::test]
#[cfg_attr(not(target_os = "linux"), ignore = "`Image::from_binary` needs a Linux program")]
async fn the_program_takes_an_order_in_its_stack(stack: &Stack) -> Result<()> {
    let products = include_str!("fixtures/products.sql");
    stack.service("db")?.exec(["psql", "-U", "shop", "-c", products]).await?.check()?;

    let url = format!("http://{}/orders", stack.service("app")?.mapped_addr(8080)?);
    let order = Client::builder()
        .no_proxy()
        .build()?
        .post(url)
        .json(&json!({ "sku": "mug", "quantity": 1 }));
    assert_eq!(order.send().await?.status(), StatusCode::CREATED);
    Ok(())
}

#[rightsize::test]
async fn the_files_database_takes_the_migrations(db: &Db) -> Result<()> {
    let pool = PgPool::connect(&db.url()).await?;
    let found =
        sqlx::query_as::<_, (String, i64)>("select current_user::text, count(*) from orders")
            .fetch_one(&pool);
    assert_eq!(found.await?, ("shop".to_owned(), 0));
    Ok(())
}
