use anyhow::Result;
use futures_util::future::try_join_all;
use rightsize::Volume;

use crate::support::{idle, sh};

/// `/bin` has so many links that the copying takes a while.
#[tokio::test]
async fn containers_that_start_at_once_all_find_the_images_files_in_their_volume() -> Result<()> {
    let (volume, list) = (Volume::new(), "find /bin/ | sort");
    let starts = (0..6).map(|_| idle().with_shared_volume(&volume, "/bin").start());
    let containers = try_join_all(starts).await?;
    let of_image = sh(&idle().start().await?, list).await?;
    for container in &containers {
        assert_eq!(sh(container, list).await?, of_image);
    }
    Ok(())
}
