//! The cache directory.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};

use rightsize_backends::host::configured_cache_dir;

use super::{Lock, cache_dir, delete_tree, random_hex, write_atomically};
use crate::{Error, Result};

const REMEDY: &str = "set `RIGHTSIZE_CACHE_DIR` to a directory of your own";

/// Records say what is removed, and states what servers hold, so no other user may have a say.
pub(crate) fn check_cache() -> Result<()> {
    if configured_cache_dir().is_none() {
        return Err(Error::invalid("this user has no home for rightsize's cache", REMEDY));
    }
    let entries = fs::read_dir(cache_dir()).into_iter().flatten().flatten().map(|it| it.path());
    // The file system makes that one, at the root of a disk.
    let entries = entries.filter(|path| !path.ends_with("lost+found"));
    match [cache_dir().to_owned()].into_iter().chain(entries).find(|path| is_anothers(path)) {
        Some(path) => {
            let problem = format!("the cache's `{}` belongs to another user", path.display());
            Err(Error::invalid(problem, REMEDY))
        }
        None => Ok(()),
    }
}

#[cfg(unix)]
fn is_anothers(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    path.metadata().is_ok_and(|it| it.uid() != rustix::process::geteuid().as_raw())
}

#[cfg(not(unix))]
fn is_anothers(_: &Path) -> bool {
    false
}

/// A password that only this user knows. It lasts, since reused and cached servers have it.
pub(crate) fn users_secret() -> Result<String> {
    let path = cache_dir().join("secret");
    let _lock = Lock::acquire(&path.with_extension("lock")).map_err(Error::io("lock", &path))?;
    if let Some(secret) = fs::read_to_string(&path).ok().filter(|it| !it.trim().is_empty()) {
        return Ok(secret.trim().to_owned());
    }
    let secret = random_hex(12) + &random_hex(12);
    // A file that is written this way is closed to other users.
    write_atomically(&path, secret.as_bytes()).map_err(Error::io("write", &path))?;
    Ok(secret)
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
    let _ = delete_tree(&staging_directory(container));
}

#[cfg(unix)]
pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
pub(crate) fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}
