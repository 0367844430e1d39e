//! A small file of SQL in a fork, run by `execute_path` and by a client that is connected already.

use std::io::{self, Write};
use std::time::Instant;
use std::{env, fs};

use anyhow::Result;
use rightsize::modules::Postgres;

const REPEATS: u32 = 200;
const SQL: &str = "-- One more order, for the first customer.
insert into orders (customer, total_cents) values (1, 100), (1, 250);
update customers set email = 'first@example.com' where id = 1;
";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let server = Postgres::builder().with_init_sql(work::MIGRATION).start().await?;
    let path = env::current_exe()?.with_extension("sql");
    fs::write(&path, SQL)?;
    for request in io::stdin().lines() {
        let (is_ours, db) = (request? == "rightsize", server.fork().start().await?);
        let began = Instant::now();
        let client = if is_ours { None } else { Some(work::connect(&db.url()).await?) };
        let run = async || match &client {
            None => anyhow::Ok(db.execute_path(&path).await?),
            Some(client) => Ok(client.batch_execute(SQL).await?),
        };
        run().await?;
        let first = began.elapsed();
        for _ in 0..REPEATS {
            run().await?;
        }
        let later = (began.elapsed() - first) / REPEATS;
        let [first, later] = [first, later].map(|time| time.as_secs_f64() * 1e3);
        writeln!(io::stdout(), "{first} {later}")?;
    }
    Ok(())
}
