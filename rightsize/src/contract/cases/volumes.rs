//! Directories that containers share, or have to themselves.

use super::prelude::*;

pub(super) async fn containers_share_a_volume_that_starts_with_the_images_files() -> Outcome {
    require!(shared_volumes);
    let volume = Volume::new();
    let (writer, reader) = try_join!(
        idle().with_shared_volume(&volume, "/var").start(),
        idle().with_read_only_volume(&volume, "/var").start(),
    )?;
    let of_image = idle().start().await?.sh("find /var | sort").await?;
    assert_eq!(reader.sh("find /var | sort").await?, of_image);

    writer.sh("echo written >/var/note").await?;
    assert_eq!(reader.sh("cat /var/note").await?, "written");
    assert!(!reader.succeeds("touch /var/other").await?);
    writer.stop().await?;
    assert_eq!(reader.sh("cat /var/note").await?, "written");

    let name = volume.name().to_owned();
    drop((volume, writer));
    reader.stop().await?;
    backend::assert_volume_gone(&name).await
}

pub(super) async fn a_volume_of_a_directory_is_a_copy_that_hides_the_images() -> Outcome {
    require!(shared_volumes);
    let (full, empty) = (tempdir()?, tempdir()?);
    fs::write(full.path().join("file"), "original")?;
    let container = idle()
        .with_shared_volume(&Volume::from_directory(&full), "/usr/bin")
        .with_read_only_volume(&Volume::from_directory(&empty), "/empty")
        .start()
        .await?;
    assert_eq!(container.sh("find /usr/bin /empty").await?, "/usr/bin\n/usr/bin/file\n/empty");
    assert_eq!(
        container.sh("echo ' changed' >>/usr/bin/file; cat /usr/bin/file").await?,
        "original changed"
    );
    assert_eq!(fs::read_to_string(full.path().join("file"))?, "original");
    Ok(())
}

pub(super) async fn an_anonymous_volume_is_there_and_keeps_the_images_files() -> Outcome {
    require!(anonymous_volumes);
    let container =
        idle().with_anonymous_volume("/new/data").with_anonymous_volume("/bin").start().await?;
    assert_eq!(
        container.sh("touch /new/data/file; ls /new/data /bin/sh | xargs").await?,
        "/bin/sh /new/data: file"
    );
    Ok(())
}

pub(super) async fn a_read_only_mount_is_live_and_cannot_be_written() -> Outcome {
    require!(read_only_mounts);
    let directory = tempdir()?;
    let container = idle().with_read_only_mount(&directory, "/mounted").start().await?;
    fs::write(directory.path().join("late"), "seen")?;
    assert_eq!(container.sh("cat /mounted/late").await?, "seen");
    assert!(!container.succeeds("touch /mounted/other").await?);
    Ok(())
}
