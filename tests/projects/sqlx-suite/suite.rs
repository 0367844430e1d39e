#![cfg(has_database)]

#[sqlx::test]
async fn a_note_is_kept(pool: sqlx::PgPool) -> sqlx::Result<()> {
    let insert = sqlx::query!("insert into notes values ($1) returning text", "hello");
    assert_eq!(insert.fetch_one(&pool).await?.text, "hello");
    Ok(())
}
