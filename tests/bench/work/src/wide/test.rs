use anyhow::{Context, Result, bail, ensure};
use tokio_postgres::SimpleQueryMessage;

use super::{COLUMNS, CREATED, SEEDED_ROWS, SEEDED_TABLES, TABLES};
use crate::connect;

/// The statements of one test, which both Postgres and MySQL take.
pub struct Test {
    pub writes: [String; 3],
    /// It gives one text, for [`check`](Self::check).
    pub read: String,
    expected: String,
}

impl Test {
    /// It inserts into an empty table and into a seeded one, and updates another seeded one.
    pub fn new(number: u32) -> Self {
        let empty = SEEDED_TABLES + number % (TABLES - SEEDED_TABLES);
        let [seeded, updated] = [number, number + 7].map(|it| it % SEEDED_TABLES);
        let (row, quantity) = (1 + number % SEEDED_ROWS, 1 + number);
        let values = format!("({row}, 'test {number}', {quantity}, {CREATED})");
        let writes = [
            format!("insert into t{empty} {COLUMNS} values {values}"),
            format!("insert into t{seeded} {COLUMNS} values {values}"),
            format!("update t{updated} set quantity = quantity + {quantity} where id = {row}"),
        ];
        let summaries = [empty, seeded, updated].map(|table| {
            format!("(select concat_ws(' ', count(*), max(id), sum(quantity)) from t{table})")
        });
        let (next, sum) = (SEEDED_ROWS + 1, (1..=SEEDED_ROWS).sum::<u32>() + quantity);
        Self {
            writes,
            read: format!("select concat_ws(', ', {})", summaries.join(", ")),
            expected: format!(
                "1 1 {quantity}, {next} {next} {sum}, {SEEDED_ROWS} {SEEDED_ROWS} {sum}"
            ),
        }
    }

    /// Fails unless the tables and their sequences were untouched, and only this test wrote to them.
    pub fn check(&self, answer: &str) -> Result<()> {
        let expected = &self.expected;
        ensure!(answer == expected, "the database has `{answer}`, and not `{expected}`");
        Ok(())
    }
}

pub async fn test_postgres(url: &str, number: u32) -> Result<()> {
    let (client, test) = (connect(url).await?, Test::new(number));
    for write in &test.writes {
        client.batch_execute(write).await?;
    }
    for message in client.simple_query(&test.read).await? {
        if let SimpleQueryMessage::Row(row) = message {
            return test.check(row.get(0).context("the answer is null")?);
        }
    }
    bail!("the answer has no row")
}
