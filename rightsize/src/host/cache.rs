//! Directories and locks in the cache.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};

use super::{Lock, cache_dir, runtime};
use crate::{Error, Result};

/// Waits for a lock between processes.
pub(crate) async fn lock_file(path: PathBuf) -> Result<Lock> {
    runtime::run_blocking(move || Lock::acquire(&path).map_err(Error::io("lock", &path))).await
}

/// Creates a directory that other users of this machine cannot enter.
pub(crate) fn create_private(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Where a container's read-only copies are kept for as long as it lasts.
pub(crate) fn staging_directory(container: &str) -> PathBuf {
    cache_dir().join("files").join(container)
}

pub(crate) fn remove_staged(container: &str) {
    let _ = fs::remove_dir_all(staging_directory(container));
}

#[cfg(unix)]
pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
pub(crate) fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}
