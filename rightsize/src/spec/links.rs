//! Which links of a copied tree would lead nowhere in the container.

use std::io;
use std::path::{Component, Path, PathBuf};

/// A link into one of these is meant for the container, which has its own.
const SYSTEM: [&str; 12] =
    ["bin", "dev", "etc", "lib", "lib64", "opt", "proc", "run", "sbin", "sys", "usr", "var"];

/// What is to be copied in the place of `path`, if that is a link to a file of this machine which the
/// container would not find. The last of `roots` is the tree that holds it.
pub(super) fn target_to_copy(path: &Path, roots: &[&Path]) -> io::Result<Option<PathBuf>> {
    let (Ok(written), Ok(target)) = (path.read_link(), path.canonicalize()) else {
        return Ok(None);
    };
    let root = roots.last().expect("the tree has a root");
    let stays_a_link = if written.has_root() {
        let is_in = |directory: &&str| written.starts_with(Path::new("/").join(directory));
        SYSTEM.iter().any(is_in) && !target.starts_with(root)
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
