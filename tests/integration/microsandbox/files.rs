use std::cell::Cell;
use std::fs;

use rightsize::Error;
use tempfile::TempDir;

use super::support::microsandbox;
use crate::support::{idle, sh};

#[test]
fn nested_copies_and_mounts_all_appear() {
    microsandbox(async || {
        let (tree, live) = (TempDir::new()?, TempDir::new()?);
        fs::create_dir_all(tree.path().join("bin"))?;
        fs::create_dir_all(tree.path().join("share/app"))?;
        fs::write(tree.path().join("bin/tool"), "tool ")?;
        fs::write(tree.path().join("share/app/a"), "a ")?;
        std::os::unix::fs::symlink("tool", tree.path().join("bin/link"))?;
        fs::write(live.path().join("c"), "c")?;
        let builder = idle()
            .with_copy_file(tree.path(), "/usr")
            .with_copy_content("b ", "/usr/share/app/nested/b")
            .with_mount(live.path(), "/usr/share/live");
        let container = builder.start().await?;
        let all =
            "cd /usr; test -e bin/env; cat bin/link share/app/a share/app/nested/b share/live/c";
        assert_eq!(sh(&container, all).await?, "tool a b c");
        assert!(sh(&container, "echo >/usr/share/app/nested/b").await.is_err());
        Ok(())
    });
}

#[test]
fn a_path_that_msb_would_take_for_options_is_refused() {
    microsandbox(async || {
        let error = idle().with_copy_content("", "/file:rw").start().await.unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }), "{error}");
        assert!(error.to_string().contains("`/file:rw`"), "{error}");
        Ok(())
    });
}

#[test]
fn commands_and_copies_outlast_the_pause_of_a_checkpoint() {
    microsandbox(async || {
        let (container, is_captured) = (idle().start().await?, Cell::new(false));
        let capture = async {
            container.checkpoint().await?;
            is_captured.set(true);
            anyhow::Ok(())
        };
        let commands = async {
            while !is_captured.get() {
                sh(&container, "true").await?;
            }
            anyhow::Ok(())
        };
        let tree = TempDir::new()?;
        (0..500).try_for_each(|name| fs::write(tree.path().join(name.to_string()), "x"))?;
        let copy = async { anyhow::Ok(container.copy_file_to(tree.path(), "/tree").await?) };
        tokio::try_join!(copy, capture, commands)?;
        assert_eq!(sh(&container, "cat /tree/* | wc -c").await?, "500");
        Ok(())
    });
}
