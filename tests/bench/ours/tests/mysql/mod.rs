use anyhow::Result;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row, raw_sql};
use work::wide::Test;

pub async fn test(url: &str, number: u32) -> Result<()> {
    let (mut connection, test) = (MySqlConnection::connect(url).await?, Test::new(number));
    for write in &test.writes {
        raw_sql(AssertSqlSafe(&**write)).execute(&mut connection).await?;
    }
    let row = raw_sql(AssertSqlSafe(&*test.read)).fetch_one(&mut connection).await?;
    test.check(row.try_get(0)?)
}
