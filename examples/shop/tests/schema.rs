//! These need only a database, so neither Redis nor the service is started for them.

mod common;

use common::{Pool, Products};
use sqlx::PgPool;
use sqlx::error::ErrorKind;

async fn violation(pool: &PgPool, statement: &'static str) -> Option<ErrorKind> {
    Some(sqlx::query(statement).execute(pool).await.err()?.as_database_error()?.kind())
}

#[rightsize::test]
async fn stock_cannot_be_negative(#[fixture(Pool)] pool: PgPool, _: &Products) {
    let broken = violation(&pool, "update products set stock = -1").await;
    assert_eq!(broken, Some(ErrorKind::CheckViolation));
}

#[rightsize::test]
async fn an_order_needs_a_product(#[fixture(Pool)] pool: PgPool) {
    let broken = violation(&pool, "insert into orders values (default, 'teapot', 1, 100)").await;
    assert_eq!(broken, Some(ErrorKind::ForeignKeyViolation));
}
