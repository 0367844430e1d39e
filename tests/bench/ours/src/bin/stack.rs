//! Brings the stack of the Compose file that it is given up, and down again.

use std::env;

use anyhow::{Context, Result};
use rightsize::Compose;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let file = env::args().nth(1).context("name a Compose file")?;
    drop(Compose::builder(file).start().await?);
    Ok(())
}
