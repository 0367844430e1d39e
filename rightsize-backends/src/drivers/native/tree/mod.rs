//! Trees of files, to and from tar. This runs in helpers, where the guest's ids can be used.

mod pack;
mod slice;
mod unpack;

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub(super) use self::pack::Packer;
pub(super) use self::slice::Slice;
pub(super) use self::unpack::unpack;

/// An entry with this prefix deletes the file of the remaining name from the layers below.
pub(super) const WHITEOUT: &str = ".wh.";
/// An entry that hides all that the layers below have in its directory.
pub(super) const OPAQUE_ENTRY: &str = ".wh..wh..opq";
const OPAQUE_ATTRIBUTE: &str = "user.overlay.opaque";
/// The same in the Docker engine's layers.
const ENGINES_OPAQUE_ATTRIBUTE: &str = "trusted.overlay.opaque";
const CAPABILITY_ATTRIBUTE: &str = "security.capability";
const CAPABILITY_RECORD: &str = "SCHILY.xattr.security.capability";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Dialect {
    /// Every name is a file's.
    Files,
    /// OCI's whiteouts in the archive are overlayfs's on disk.
    Layer,
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 32];
    let length = rustix::fs::lgetxattr(path, name, &mut value).ok()?;
    Some(value[..length].to_vec())
}

/// Whether a layer's directory hides what the layers below have in it.
pub(super) fn is_opaque(directory: &Path) -> bool {
    let is_set = |name| attribute(directory, name).is_some_and(|value| value == b"y");
    is_set(OPAQUE_ATTRIBUTE) || is_set(ENGINES_OPAQUE_ATTRIBUTE)
}

/// The bytes in a tree's files, as far as they can be read.
pub(super) fn size(directory: &Path) -> u64 {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some(if metadata.is_dir() { size(&entry.path()) } else { metadata.len() })
        })
        .sum()
}
