//! Each test copies a template that is already migrated, and drops the copy.

use std::env;

use anyhow::{Context, Result};
use work::{connect, wide};

async fn test(number: u32) -> Result<()> {
    let url = env::var("DATABASE_URL")?;
    let (address, _) = url.rsplit_once('/').context("the URL names no database")?;
    let (name, megabytes) = (format!("test_{number}"), wide::ballast_megabytes());
    let copy = format!("create database {name} template wide_{megabytes} strategy file_copy");
    connect(&url).await?.batch_execute(&copy).await?;
    wide::test_postgres(&format!("{address}/{name}"), number).await?;
    // A new login gives the test's session time to end. A drop that finds it sleeps for 100 ms.
    Ok(connect(&url).await?.batch_execute(&format!("drop database {name}")).await?)
}

seq_macro::seq!(N in 0..200 {
    #[tokio::test]
    async fn test_~N() -> Result<()> {
        test(N).await
    }
});
