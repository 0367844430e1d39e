//! Files that are there from the first instruction.

use super::prelude::*;

pub(super) async fn files_are_in_place_before_the_first_instruction() -> Outcome {
    let dir = tempdir()?;
    fs::write(dir.path().join("file"), "from a path, ")?;
    let builder = shell("cat /etc/app/a /etc/app/b")
        .with_copy_file(dir.path().join("file"), "/etc/app/a")
        .with_copy_content("from bytes\n", "/etc/app/b");
    let container = builder.waiting_for(Wait::for_exit()).start().await?;
    assert_eq!(container.logs().await?, "from a path, from bytes\n");
    Ok(())
}

pub(super) async fn the_guest_cannot_write_them_by_default() -> Outcome {
    let dir = tempdir()?;
    fs::write(dir.path().join("file"), "original")?;
    let builder = idle()
        .with_copy_file(dir.path().join("file"), "/file")
        .with_copy_file(dir.path(), "/tree")
        .with_copy_content("original", "/bytes");
    let container = builder.start().await?;
    for path in ["/file", "/tree/file", "/bytes"] {
        let tamper = format!("chmod u+w {path} || true; echo changed >{path} || rm {path}");
        assert!(!container.succeeds(&tamper).await?, "the guest changed `{path}`");
        assert_eq!(container.sh(&format!("cat {path}")).await?, "original");
    }
    Ok(())
}

pub(super) async fn a_writable_copy_never_changes_the_hosts_file() -> Outcome {
    let dir = tempdir()?;
    let file = dir.path().join("file");
    fs::write(&file, "original")?;
    let container = idle().with_copy(Files::from_path(&file).writable(), "/file").start().await?;
    assert_eq!(container.sh("echo ' and more' >>/file; cat /file").await?, "original and more");
    assert_eq!(fs::read_to_string(file)?, "original");
    Ok(())
}

pub(super) async fn a_private_script_runs_as_another_user() -> Outcome {
    let dir = tempdir()?;
    let script = dir.path().join("script");
    fs::write(&script, "#!/bin/sh\nid -u; cat /etc/app/config\n")?;
    let files = Files::from_path(&script);
    #[cfg(unix)]
    fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    #[cfg(not(unix))]
    let files = files.with_mode(0o755);
    let builder = idle()
        .with_user("nobody")
        .with_copy(files, "/opt/app/script")
        .with_copy_content("configured\n", "/etc/app/config")
        .with_command(["/opt/app/script"]);
    let container = builder.waiting_for(Wait::for_exit()).start().await?;
    assert_eq!(container.logs().await?, "65534\nconfigured\n");
    Ok(())
}

pub(super) async fn the_mode_can_be_set() -> Outcome {
    let builder = idle()
        .with_copy_content("", "/plain")
        .with_copy(Files::from_bytes("").with_mode(0o400), "/key")
        .with_copy(Files::from_bytes("").with_mode(0o775).writable(), "/tool");
    assert_eq!(builder.start().await?.sh("stat -c %a /plain /key /tool").await?, "644\n400\n775");
    Ok(())
}

pub(super) async fn a_tree_keeps_long_paths_empty_directories_and_links() -> Outcome {
    let dir = tempdir()?;
    tree::plant(dir.path())?;
    let builder = idle()
        .with_copy_file(dir.path(), "/fixed")
        .with_copy(Files::from_path(dir.path()).writable(), "/loose");
    let container = builder.start().await?;
    tree::assert_in_guest(&container, "/fixed").await?;
    tree::assert_in_guest(&container, "/loose").await
}

pub(super) async fn a_tree_is_merged_into_the_images_directory() -> Outcome {
    let dir = tempdir()?;
    fs::write(dir.path().join("added"), "added")?;
    let container = idle().with_copy_file(dir.path(), "/etc").start().await?;
    assert_eq!(container.sh("test -s /etc/passwd; touch /etc/new; cat /etc/added").await?, "added");
    Ok(())
}

pub(super) async fn a_missing_source_or_a_relative_target_is_named() -> Outcome {
    let missing = idle().with_copy_file(tempdir()?.path().join("absent.conf"), "/file");
    assert_mentions(failure(missing.start().await), ["absent.conf"]);
    let relative = idle().with_copy_content("", "etc/app.conf");
    assert_mentions(assert_fails!(relative.start().await, InvalidInput), ["etc/app.conf"]);
    Ok(())
}

pub(super) async fn a_mount_is_live_in_both_directions() -> Outcome {
    let dir = tempdir()?;
    let started = idle().with_mount(dir.path(), "/mnt/live").start().await;
    if !capabilities().await?.host_mounts {
        return refused(started);
    }
    let container = started?;
    fs::write(dir.path().join("question"), "ping")?;
    container.sh("tr i o </mnt/live/question >/mnt/live/answer").await?;
    container.stop().await?;
    assert_eq!(fs::read_to_string(dir.path().join("answer"))?, "pong");
    Ok(())
}
