use std::sync::LazyLock;

use anyhow::Result;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, PgPool, Row, SqlSafeStr, raw_sql};
use work::wide::{self, Test};

static MIGRATOR: LazyLock<Migrator> = LazyLock::new(|| {
    Migrator::with_migrations(vec![Migration {
        version: 1,
        description: "wide".into(),
        migration_type: MigrationType::Simple,
        sql: AssertSqlSafe(wide::postgres_schema()).into_sql_str(),
        // `migrate!` works it out at compile time, so no test should pay for it.
        checksum: vec![0; 48].into(),
        no_tx: false,
    }])
});

async fn test(pool: PgPool, number: u32) -> Result<()> {
    let (mut connection, test) = (pool.acquire().await?, Test::new(number));
    for write in &test.writes {
        raw_sql(AssertSqlSafe(&**write)).execute(&mut *connection).await?;
    }
    let row = raw_sql(AssertSqlSafe(&*test.read)).fetch_one(&mut *connection).await?;
    test.check(row.try_get(0)?)
}

seq_macro::seq!(N in 0..200 {
    #[sqlx::test(migrator = "MIGRATOR")]
    async fn test_~N(pool: PgPool) -> Result<()> {
        test(pool, N).await
    }
});
