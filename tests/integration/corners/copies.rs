use std::fs;

use anyhow::Result;
use rightsize::Files;
use tempfile::tempdir;

use crate::support::{assert_mentions, idle, sh};

#[rightsize::test]
async fn a_link_below_a_link_leads_where_it_does_in_the_guest() -> Result<()> {
    let (container, dir) = (idle().start().await?, tempdir()?);
    let script = "mkdir -p /real/a/b; ln -s /real/a/b /short; ln -s ../f /real/a/b/link
                  printf right >/real/a/f; printf wrong >/f";
    sh(&container, script).await?;
    container.copy_file_from("/short/link", dir.path().join("f")).await?;
    assert_eq!(fs::read_to_string(dir.path().join("f"))?, "right");
    Ok(())
}

#[rightsize::test]
async fn directories_that_exist_keep_their_modes() -> Result<()> {
    let (container, dir) = (idle().start().await?, tempdir()?);
    for name in ["old", "new"] {
        fs::create_dir(dir.path().join(name))?;
        fs::write(dir.path().join(name).join("file"), "")?;
    }
    sh(&container, "mkdir -p /app/old; chmod 770 /app/old").await?;
    container.copy_file_to(&dir, "/app").await?;
    assert_eq!(
        sh(&container, "stat -c %a /app/old /app/new /app/old/file").await?,
        "770\n755\n644"
    );
    Ok(())
}

#[rightsize::test]
async fn a_read_only_tree_can_hold_other_copies_and_a_tmpfs() -> Result<()> {
    let dir = tempdir()?;
    for name in ["kept", "replaced"] {
        fs::write(dir.path().join(name), "outer ")?;
    }
    // One is new, and the other is merged with the image's.
    for tree in ["/conf", "/etc"] {
        let builder = idle().with_copy_file(&dir, tree).with_tmpfs(format!("{tree}/scratch"));
        let builder = builder.with_copy_content("inner ", format!("{tree}/replaced"));
        let container =
            builder.with_copy_content("added", format!("{tree}/deep/added")).start().await?;
        let script = format!("cd {tree}; touch scratch/file; cat kept replaced deep/added");
        assert_eq!(sh(&container, &script).await?, "outer inner added");
    }
    Ok(())
}

#[rightsize::test]
async fn a_copy_that_would_go_astray_is_refused() -> Result<()> {
    let (container, dir) = (idle().start().await?, tempdir()?);
    let writable = Files::from_bytes("").writable();
    let refusals = [
        (container.copy_content_to("", "/new/").await, "add the file's name"),
        (container.copy_content_to("", "/dev/shm/x").await, "with `exec`"),
        (container.copy_file_from("/proc/version", dir.path().join("x")).await, "with `exec`"),
        (idle().with_copy_content("", "/new/").start().await.map(drop), "add the file's name"),
        (
            idle().with_mount(&dir, "/m").with_copy_content("", "/m/x").start().await.map(drop),
            "would land in a mount",
        ),
        (
            idle().with_copy_file(&dir, "/c").with_copy(writable, "/c/x").start().await.map(drop),
            "make both writable",
        ),
    ];
    for (outcome, remedy) in refusals {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(remedy), "{error}");
    }
    assert_eq!(dir.path().read_dir()?.count(), 0);
    Ok(())
}

#[cfg(unix)]
#[rightsize::test]
async fn a_link_that_would_lead_nowhere_brings_its_file() -> Result<()> {
    let dir = tempdir()?;
    let (tree, link) = (dir.path().join("tree"), std::os::unix::fs::symlink);
    fs::create_dir_all(dir.path().join("common"))?;
    fs::create_dir(&tree)?;
    fs::write(dir.path().join("common/outer"), "outer ")?;
    fs::write(tree.join("inner"), "inner ")?;
    link("../common".into(), tree.join("relative"))?;
    link(tree.join("inner"), tree.join("absolute"))?;
    link("/etc/passwd".into(), tree.join("system"))?;

    let container = idle().with_copy_file(&tree, "/first").start().await?;
    container.copy_file_to(&tree, "/second").await?;
    for root in ["/first", "/second"] {
        let script = format!("cd {root}; cat relative/outer absolute; readlink system");
        assert_eq!(sh(&container, &script).await?, "outer inner /etc/passwd");
    }
    link("..".into(), tree.join("around"))?;
    assert_mentions(container.copy_file_to(&tree, "/third").await.unwrap_err(), ["around`"]);
    Ok(())
}

#[rightsize::test]
async fn a_copy_that_could_not_be_used_is_refused() {
    let program = |text| Files::from_bytes(text).with_mode(0o755);
    for (files, path, complaint) in [
        (Files::from_bytes("cd /tmp\r\ntrue\r\n"), "/init.sh", "`/init.sh` has CRLF line ends"),
        (Files::from_bytes("cd /tmp\r\n"), "/init.bash", "CRLF line ends"),
        (Files::from_bytes(*b"\xff\xfel\0s\0\n\0"), "/init.sh", "is UTF-16"),
        (program("\u{feff}#!/usr/bin/env bash\n"), "/init", "byte-order mark"),
        #[cfg(unix)]
        (program("#!/usr/bin/env python3\r\n"), "/init", "CRLF line ends"),
        (Files::from_bytes("").writable(), "/dev/shm/a", "would be replaced"),
        (Files::from_bytes("").writable(), "/etc/hosts", "would be replaced"),
    ] {
        assert_mentions(idle().with_copy(files, path).start().await.unwrap_err(), [complaint]);
    }
}

#[rightsize::test]
async fn a_binary_file_is_copied_whatever_its_name() -> rightsize::Result<()> {
    let content = *b"\0\0\0\x18ftyp\r\n";
    let with_both =
        idle().with_copy_content(content, "/v.dash").with_copy_content(content, "/v.sh");
    let copied = with_both.start().await?.exec(["cat", "/v.dash", "/v.sh"]).await?;
    assert_eq!(copied.stdout_bytes(), content.repeat(2));
    Ok(())
}
