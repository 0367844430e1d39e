//! Private copies of start-time files, which a driver can mount without exposing the originals.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};

use rightsize_backends::host;

use super::{Content, Files, set_mode};
use crate::{Error, Result};

/// Creates a directory that other users of this machine cannot enter.
pub(crate) fn create_private(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Makes the copy at `root`, which is in a [`staging_directory`].
pub(crate) fn stage(files: &Files, root: &Path) -> Result<()> {
    let directory = root.parent().expect("it is in a directory");
    create_private(directory).map_err(Error::io("create", directory))?;
    files.walk(&mut |entry| {
        let mut target = root.as_os_str().to_owned();
        target.push(entry.suffix);
        match entry.content {
            Content::Bytes(bytes) => fs::write(&target, bytes)?,
            Content::Path(_, kind) if kind.is_dir() => fs::create_dir(&target)?,
            #[cfg(unix)]
            Content::Path(source, kind) if kind.is_symlink() => {
                return std::os::unix::fs::symlink(fs::read_link(source)?, &target);
            }
            Content::Path(source, _) => drop(fs::copy(source, &target)?),
        }
        set_mode(target.as_ref(), entry.mode)
    })
}

pub(crate) fn unstage(container: &str) {
    let _ = fs::remove_dir_all(staging_directory(container));
}

pub(crate) fn staging_directory(container: &str) -> PathBuf {
    host::cache_dir().join("files").join(container)
}
