//! The plain way to copy a MySQL database: each test loads a dump into a new one, and drops it.

mod mysql;

use anyhow::{Context, Result};
use rightsize::modules::MySql;
use rightsize::{Exec, containers};

/// Among the server's data, so that a warm state holds it.
const DUMP: &str = "/var/lib/mysql/bench-dump.sql";
const OPTIONS: &str = "--set-gtid-purged=OFF --single-transaction --skip-add-locks";

containers! {
    #[shared]
    Server: MySql = MySql::builder()
        .with_init_sql(work::wide::mysql_schema())
        .seed(async |server: MySql| {
            Ok(shell(&server, &format!("mysqldump -utest {OPTIONS} test >{DUMP}")).await?)
        })
        .with_seed_key(format!("{OPTIONS} {DUMP}"));
}

async fn shell(server: &MySql, script: &str) -> Result<()> {
    let command = Exec::new(["sh", "-c", script]).with_env("MYSQL_PWD", "test");
    server.exec_with(command).await?.check()?;
    Ok(())
}

async fn test(server: &MySql, number: u32) -> Result<()> {
    let (name, url) = (format!("test_{number}"), server.url());
    let (address, _) = url.rsplit_once('/').context("the URL names no database")?;
    let create = format!("create database {name}; use {name}");
    shell(server, &format!("exec mysql -utest --init-command='{create}' <{DUMP}")).await?;
    mysql::test(&format!("{address}/{name}"), number).await?;
    shell(server, &format!("exec mysql -utest -e 'drop database {name}'")).await
}

seq_macro::seq!(N in 0..50 {
    #[rightsize::test]
    async fn test_~N(server: &Server) -> Result<()> {
        test(server, N).await
    }
});
