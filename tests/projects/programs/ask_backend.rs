//! Asks the backend that `RIGHTSIZE_BACKEND` names, with none of rightsize's policy above it.
//!
//! It is a program because a process has only one cache, and the runs that tests watch may each
//! have their own. `cargo xtask` uses it too, so that it need not build the drivers a second time.
//!
//! | arguments | effect |
//! |---|---|
//! | `connect` | fails with the reason if the backend is not usable |
//! | `images NAME...`, `containers NAME...` | prints those that exist |
//! | `networks NAME...`, `volumes NAME...` | prints those that exist, and removes them, since a backend has no other way to tell |
//! | `pull NAME...`, `load ARCHIVE...` | adds images |

use std::env;
use std::fs::File;

use anyhow::{Context, Result, bail};
use rightsize_backends::Driver;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let wanted = env::var("RIGHTSIZE_BACKEND")?;
    let driver = Driver::all().find(|driver| driver.name() == wanted).context("no such backend")?;
    let backend = driver.connect().await?;
    let command = env::args().nth(1).unwrap_or_default();
    for name in env::args().skip(2) {
        let exists = match &*command {
            "images" => backend.find_image(&name.parse()?).await?.is_some(),
            "containers" => backend.state(&name).await?.is_some(),
            // One that has members refuses to go.
            "networks" => backend.remove_network(&name).await.unwrap_or(true),
            "volumes" => backend.remove_volume(&name).await.unwrap_or(true),
            "pull" => backend.pull_image(&name.parse()?, &|_| ()).await.map(|()| true)?,
            "load" => backend.load_images(File::open(&name)?).await.map(|()| true)?,
            _ => bail!("there is no command `{command}`"),
        };
        if exists {
            println!("{name}");
        }
    }
    Ok(())
}
