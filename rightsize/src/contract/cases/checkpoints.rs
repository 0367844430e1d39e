//! What a checkpoint holds, and how long it lasts.

use super::prelude::*;

pub(super) async fn a_restore_has_the_files_and_settings_and_the_source_goes_on() -> Outcome {
    require!(checkpoint);
    let builder = web("up").with_env("KEPT", "env").with_copy_content("copy", "/etc/copied");
    let source = builder.start().await?;
    source.sh("printf marker >/srv/marker.txt; rm /bin/yes").await?;
    let checkpoint = source.checkpoint().await?;
    assert_eq!(checkpoint.name(), None);
    source.sh("printf later >/srv/marker.txt").await?;

    let restored = Container::builder_from(&checkpoint).start().await?;
    let state = "test ! -e /bin/yes; echo $(cat /srv/marker.txt) $(cat /etc/copied) $KEPT";
    assert_eq!(restored.sh(state).await?, "marker copy env");
    assert_ne!(restored.mapped_port(80)?, source.mapped_port(80)?);
    assert_eq!(try_join!(get(&restored, 80), get(&source, 80))?, ("up".into(), "up".into()));
    Ok(())
}

pub(super) async fn each_restore_has_its_own_copy_of_the_images_volumes() -> Outcome {
    require!(checkpoint);
    let dir = tempdir()?;
    let archive = dir.path().join("image.tar");
    busybox_archive(&archive, json!({ "Volumes": { "/data": {} } })).await?;
    let source = idle().with_image(Image::from_archive(&archive)).start().await?;
    source.sh("printf 1 >/data/file; chown 70:71 /data/file; chmod 640 /data/file").await?;
    // A backend with one user id accepts the change of owner, but has nothing to show for it.
    let attributes = source.sh("stat -c '%u:%g %a' /data/file").await?;
    assert!(["70:71 640", "0:0 640"].contains(&&*attributes), "{attributes}");
    let checkpoint = source.checkpoint().await?;
    source.stop().await?;

    let first = Container::builder_from(&checkpoint).start().await?;
    assert_eq!(first.sh("stat -c '%u:%g %a' /data/file").await?, attributes);
    first.sh("mv /data/file /data/moved").await?;
    let second = Container::builder_from(&checkpoint).start().await?;
    assert_eq!(second.sh("ls /data; cat /data/file").await?, "file\n1");
    let of_a_restore = Container::builder_from(&first.checkpoint().await?).start().await?;
    assert_eq!(of_a_restore.sh("ls /data").await?, "moved");
    Ok(())
}

pub(super) async fn mounts_are_left_out() -> Outcome {
    require!(checkpoint);
    require!(host_mounts);
    let dir = tempdir()?;
    fs::write(dir.path().join("file"), "")?;
    let checkpoint = idle().with_mount(dir.path(), "/mnt").start().await?.checkpoint().await?;
    let restored = Container::builder_from(&checkpoint).start().await?;
    assert!(!restored.succeeds("test -e /mnt/file").await?);
    Ok(())
}

pub(super) async fn an_unnamed_checkpoint_goes_with_its_run() -> Outcome {
    let owner = Program::declare(async || {
        let checkpoint = idle().start().await?.checkpoint().await?;
        tell(checkpoint.reference());
        linger(checkpoint)
    })
    .await?;
    require!(checkpoint);
    let mut owner = owner.spawn()?;
    let reference = owner.hear().await?;
    assert!(backend::has_checkpoint(&reference).await?);
    owner.finish().await?.passed()?;
    eventually("it is gone", async || Ok(!backend::has_checkpoint(&reference).await?)).await
}
