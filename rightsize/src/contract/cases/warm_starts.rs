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

pub(super) async fn containers_that_start_on_one_layer_share_no_change() -> Outcome {
    require!(layers);
    let seed = |container: Container| async move {
        container.copy_content_to(random_hex(12), "/state/large/token").await?;
        let fill = "mkdir /state/large/small; head -c 2000000 /dev/zero >/state/large/zeros";
        container.sh(&format!("{fill}; chown 7:8 /state/large/zeros")).await.map(drop)
    };
    let builder = shell("trap 'exit 0' TERM; echo up; sleep 600 & wait")
        .waiting_for(Wait::for_log_message("up"))
        .with_warm_start("/state")
        .with_warm_start_layer()
        .seed(seed)
        .with_seed_key(random_hex(12));
    let describe = "cd /state/large; cat token; ls; stat -c '%s %u:%g' zeros";
    let cold = builder.clone().start().await?.sh(describe).await?;

    let changed = builder.clone().start().await?;
    assert_eq!(changed.sh(describe).await?, cold);
    // A `mv` that has to copy gives another inode.
    let rename = "old=$(stat -c %i small); mv small moved; test $old = $(stat -c %i moved)";
    changed.sh(&format!("cd /state/large; echo more >>token; rm zeros; {rename}")).await?;
    assert_eq!(builder.start().await?.sh(describe).await?, cold);
    Ok(())
}
