//! Copies into and out of a running container.

use super::prelude::*;

pub(super) async fn files_and_bytes_go_both_ways_and_parents_are_created() -> Outcome {
    let (dir, container) = (tempdir()?, idle().start().await?);
    let every_byte: Vec<u8> = (0..=255).collect();
    fs::write(dir.path().join("file"), &every_byte)?;
    container.copy_file_to(dir.path().join("file"), "/a/b/from path").await?;
    container.copy_content_to(every_byte.clone(), "/c/d/$(bytes)").await?;
    for (index, guest_path) in ["/a/b/from path", "/c/d/$(bytes)"].into_iter().enumerate() {
        assert_eq!(container.exec(["cat", guest_path]).await?.stdout_bytes(), every_byte);
        let back = dir.path().join(format!("new/parents/{index}"));
        container.copy_file_from(guest_path, &back).await?;
        assert_eq!(fs::read(back)?, every_byte);
    }
    Ok(())
}

pub(super) async fn a_tree_goes_both_ways() -> Outcome {
    let (there, back, container) = (tempdir()?, tempdir()?, idle().start().await?);
    tree::plant(there.path())?;
    container.copy_file_to(there.path(), "/new/tree").await?;
    tree::assert_in_guest(&container, "/new/tree").await?;
    container.copy_file_from("/new/tree", back.path().join("copy")).await?;
    tree::assert_on_host(&back.path().join("copy"))
}

pub(super) async fn a_copy_replaces_its_file_and_leaves_the_parents_as_they_were() -> Outcome {
    let container = idle().start().await?;
    container.sh("mkdir -m 1730 /spool; echo 'a longer text' >/spool/file").await?;
    container.copy_to(Files::from_bytes("short").with_mode(0o750), "/spool/file").await?;
    let found = container.sh("stat -c %a /spool /spool/file; cat /spool/file").await?;
    assert_eq!(found, "1730\n750\nshort");
    Ok(())
}

pub(super) async fn copying_needs_a_running_container() -> Outcome {
    let dir = tempdir()?;
    let container = shell("true").waiting_for(Wait::for_exit()).start().await?;
    assert_fails!(container.copy_content_to("", "/file").await, NotRunning);
    container.stop().await?;
    assert_fails!(container.copy_content_to("", "/file").await, NotRunning);
    assert_fails!(container.copy_file_to(dir.path(), "/tree").await, NotRunning);
    assert_fails!(container.copy_file_from("/bin", dir.path().join("bin")).await, NotRunning);
    Ok(())
}

pub(super) async fn a_bad_path_is_named_and_nothing_is_written() -> Outcome {
    let (dir, container) = (tempdir()?, idle().start().await?);
    let target = dir.path().join("target");
    assert_fails!(container.copy_content_to("", "relative").await, InvalidInput);
    assert_fails!(container.copy_file_from("relative", &target).await, InvalidInput);
    assert_mentions(failure(container.copy_file_from("/absent", &target).await), ["/absent"]);
    assert_mentions(failure(container.copy_file_to(&target, "/file").await), ["target"]);
    assert!(!target.exists());
    Ok(())
}
