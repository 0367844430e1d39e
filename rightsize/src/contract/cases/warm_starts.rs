//! A warm start rests on the driver's account of what a container has changed.

use super::prelude::*;
use crate::host::random_hex;

pub(super) async fn a_later_start_has_all_that_the_set_up_has_changed() -> Outcome {
    require!(changes);
    require!(restart);
    let directory = tempdir()?;
    let archive = directory.path().join("image.tar");
    busybox_archive(&archive, json!({ "Volumes": { "/etc": {} } })).await?;
    for (change, check, is_cached) in [
        (
            "touch /outside /etc/in-a-volume; chmod 711 /bin",
            "ls /outside /etc/in-a-volume; stat -c %a /bin | grep 711",
            true,
        ),
        ("rm /bin/wc", "test ! -e /bin/wc", false),
        ("rm /etc/group", "test ! -e /etc/group", false),
    ] {
        let seed = move |container: Container| async move {
            container.copy_content_to(random_hex(12), "/state/token").await?;
            container.sh(change).await.map(drop)
        };
        let builder = shell("trap 'exit 0' TERM; echo up; sleep 600 & wait")
            .with_image(Image::from_archive(&archive))
            .waiting_for(Wait::for_log_message("up"))
            .with_warm_start("/state")
            .seed(seed)
            .with_seed_key(random_hex(12));
        let first = builder.clone().start().await?.sh("cat /state/token").await?;
        let later = builder.start().await?;
        later.sh(check).await?;
        assert_eq!(later.sh("cat /state/token").await? == first, is_cached, "{change}");
    }
    Ok(())
}
