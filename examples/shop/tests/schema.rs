//! These need only a database, so neither Redis nor the service is started for them.

mod common;

use anyhow::Result;
use common::Db;
use sqlx::error::ErrorKind;

async fn violation(db: &Db, statement: &'static str) -> Result<Option<ErrorKind>> {
    let outcome = sqlx::query(statement).execute(&mut db.connect().await?).await;
    Ok(outcome.err().and_then(|error| Some(error.as_database_error()?.kind())))
}

#[rightsize::test]
async fn stock_cannot_be_negative(db: &Db) -> Result<()> {
    let broken = violation(db, "update products set stock = -1").await?;
    assert_eq!(broken, Some(ErrorKind::CheckViolation));
    Ok(())
}

#[rightsize::test]
async fn an_order_needs_a_product(db: &Db) -> Result<()> {
    let broken = violation(db, "insert into orders values (default, 'teapot', 1, 100)").await?;
    assert_eq!(broken, Some(ErrorKind::ForeignKeyViolation));
    Ok(())
}
