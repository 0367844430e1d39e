//! Which links of a copied tree would lead nowhere in the container.

use std::io;
use std::path::{Component, Path, PathBuf};

/// A link into one of these is meant for the container, which has its own.
const SYSTEM: [&str; 12] =
    ["bin", "dev", "etc", "lib", "lib64", "opt", "proc", "run", "sbin", "sys", "usr", "var"];

/// Paths that share no more than one of these have nothing to do with each other.
const UNRELATED: [&str; 3] = ["/private/var", "/usr/local", "/var/lib"];

/// What is to be copied in the place of `path`, if that is a link to a file of this machine which the
/// container would not find. The last of `roots` is the tree that holds it.
pub(super) fn target_to_copy(path: &Path, roots: &[&Path]) -> io::Result<Option<PathBuf>> {
    let (Ok(written), Ok(target)) = (path.read_link(), path.canonicalize()) else {
        return Ok(None);
    };
    let root = roots.last().expect("the tree has a root");
    let stays_a_link = if written.has_root() {
        is_the_systems(&written) && !is_near(&target, root)
    } else {
        stays_within(path.strip_prefix(root).unwrap_or(path), &written)
    };
    if stays_a_link || !(target.is_file() || target.is_dir()) {
        return Ok(None);
    }
    if path.starts_with(&target) || roots.contains(&&*target) {
        return Err(io::Error::other("it is a link to a directory that holds it; remove the link"));
    }
    Ok(Some(target))
}

fn is_the_systems(path: &Path) -> bool {
    let is_in = |directory: &&str| path.starts_with(Path::new("/").join(directory));
    SYSTEM.iter().any(is_in) || is_at_the_top(path)
}

/// A project may lie in a directory of the system, such as `/opt/app`.
fn is_near(target: &Path, root: &Path) -> bool {
    let shared = root.ancestors().find(|it| target.starts_with(it)).unwrap_or(Path::new("/"));
    shared == root || !is_at_the_top(shared) && !UNRELATED.map(Path::new).contains(&shared)
}

fn is_at_the_top(path: &Path) -> bool {
    path.components().count() <= 2
}

/// Whether a link at this path of a tree gets to its target without leaving the tree.
fn stays_within(link: &Path, target: &Path) -> bool {
    let depth = link.components().count() - 1;
    let step = |depth: usize, component| match component {
        Component::ParentDir => depth.checked_sub(1),
        Component::CurDir => Some(depth),
        _ => Some(depth + 1),
    };
    target.components().try_fold(depth, step).is_some()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_the_containers_unless_it_leads_into_the_project() {
        for (root, target, is_containers) in [
            ("/opt/app/conf", "/opt/app/shared/a", false),
            ("/var/lib/jenkins/job/conf", "/var/lib/jenkins/job/a", false),
            ("/var/lib/jenkins/job/conf", "/var/lib/mysql", true),
            ("/usr/src/app", "/usr/bin/env", true),
            ("/tmp/conf", "/tmp", true),
            ("/home/me/conf", "/home/me/a", false),
        ] {
            let (root, target) = (Path::new(root), Path::new(target));
            assert_eq!(
                is_the_systems(target) && !is_near(target, root),
                is_containers,
                "{target:?}"
            );
        }
    }
}
