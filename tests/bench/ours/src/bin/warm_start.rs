//! Answers each number of megabytes with the time until a Postgres of that much data takes a query.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::Result;
use rightsize::modules::Postgres;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    for megabytes in io::stdin().lines() {
        let ballast = work::wide::ballast(megabytes?.parse()?);
        let began = Instant::now();
        let mut builder = Postgres::builder();
        if let Some(sql) = ballast {
            builder = builder.with_init_sql(sql);
        }
        let server = builder.start().await?;
        work::connect(&server.url()).await?.batch_execute("select 1").await?;
        let time = began.elapsed();
        server.stop().await?;
        writeln!(io::stdout(), "{}", time.as_secs_f64() * 1e3)?;
    }
    Ok(())
}
