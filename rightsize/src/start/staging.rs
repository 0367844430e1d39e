//! Private copies of start-time files, which a driver can mount without exposing the originals.

use std::fs;
use std::path::Path;

use crate::host::{create_private, set_mode};
use crate::spec::Content;
use crate::{Error, Files, Result};

/// Makes the copy at `root`, which is in a [staging directory](crate::host::staging_directory).
pub(super) fn stage(files: &Files, root: &Path) -> Result<()> {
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
