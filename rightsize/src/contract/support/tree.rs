//! A directory with everything that tar files are known to get wrong.

use std::fs;
use std::path::Path;

use super::{Outcome, Shell};
use crate::Container;

/// Over 400 bytes, where a tar header holds 100.
fn deep_file() -> String {
    format!("{}/file with spaces é", vec!["d".repeat(80); 5].join("/"))
}

pub(in crate::contract) fn plant(root: &Path) -> Outcome {
    let deep = root.join(deep_file());
    rightsize_backends::host::create_parent(&deep)?;
    fs::write(deep, "deep")?;
    fs::write(root.join("top"), "top")?;
    fs::create_dir(root.join("empty"))?;
    #[cfg(unix)]
    for (link, target) in links() {
        std::os::unix::fs::symlink(target, root.join(link))?;
    }
    Ok(())
}

fn links() -> Vec<(&'static str, String)> {
    let links = [("near", "top".into()), ("far", deep_file()), ("dangling", "/nowhere".into())];
    if cfg!(unix) { links.into() } else { Vec::new() }
}

pub(in crate::contract) fn assert_on_host(root: &Path) -> Outcome {
    assert_eq!(fs::read_to_string(root.join(deep_file()))?, "deep");
    assert_eq!(fs::read_to_string(root.join("top"))?, "top");
    assert_eq!(fs::read_dir(root.join("empty"))?.count(), 0);
    for (link, target) in links() {
        assert_eq!(fs::read_link(root.join(link))?, Path::new(&target));
    }
    assert_eq!(fs::read_dir(root)?.count(), 3 + links().len());
    Ok(())
}

pub(in crate::contract) async fn assert_in_guest(container: &Container, root: &str) -> Outcome {
    let files = format!("cd {root}; test -d empty; cat top '{}'; ls -A empty", deep_file());
    assert_eq!(container.sh(&files).await?, "topdeep");
    for (link, target) in links() {
        assert_eq!(container.sh(&format!("readlink {root}/{link}")).await?, target);
    }
    let entries = container.sh(&format!("ls -A {root}")).await?;
    assert_eq!(entries.lines().count(), 3 + links().len(), "{entries}");
    Ok(())
}
