//! Asks the backend itself what exists. It is a program because a process has only one cache, and
//! the runs that are watched may each have their own.
//!
//! `leftovers containers NAME...` prints those that exist. So does `leftovers networks NAME...`,
//! which also removes them, since a backend has no other way to tell.

use std::env;

use anyhow::{Context, Result};
use rightsize_backends::Driver;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let wanted = env::var("RIGHTSIZE_BACKEND")?;
    let driver = Driver::all().find(|driver| driver.name() == wanted).context("no such backend")?;
    let backend = driver.connect().await?;
    let of_networks = env::args().nth(1).is_some_and(|kind| kind == "networks");
    for name in env::args().skip(2) {
        let exists = if of_networks {
            // One that has members refuses to go.
            backend.remove_network(&name).await.unwrap_or(true)
        } else {
            backend.state(&name).await?.is_some()
        };
        if exists {
            println!("{name}");
        }
    }
    Ok(())
}
