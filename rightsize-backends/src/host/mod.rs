//! This machine's side of things, shared by the drivers and by the policy above them.

pub(crate) mod bulk;
mod deletion;
#[doc(hidden)]
pub mod detached;
mod hash;
#[cfg(any(
    feature = "kubernetes-any-version",
    all(
        any(feature = "microsandbox", feature = "native"),
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
pub(crate) mod http;
mod lock;
#[cfg(any(
    feature = "docker",
    all(
        feature = "native",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
pub(crate) mod netlink;
#[cfg(any(
    feature = "docker",
    all(
        feature = "native",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
pub(crate) mod partition;
mod progress;
mod random;
#[cfg(any(
    feature = "docker",
    all(
        feature = "native",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
pub(crate) mod reset;
#[cfg(all(
    any(feature = "microsandbox", feature = "native"),
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(crate) mod supervised;
mod tasks;
mod timeouts;
#[doc(hidden)]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "no_tls.rs")]
pub mod tls;
pub(crate) mod unfinished;

use std::env;
use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

#[doc(hidden)]
pub use self::deletion::delete_tree;
#[doc(hidden)]
pub use self::hash::{Hashing, sha256};
#[doc(hidden)]
pub use self::lock::{Lock, lock_file};
#[doc(hidden)]
pub use self::progress::{Progress, say};
#[doc(hidden)]
pub use self::random::{random_hex, rng};
pub use self::tasks::blocking;
#[doc(hidden)]
pub use self::tasks::{Erased, join};
pub use self::timeouts::scale_timeout;
#[doc(hidden)]
pub use self::timeouts::{TIMEOUT_SCALE, parse_timeout_scale};
#[doc(hidden)]
pub use self::unfinished::{unfinished_directory, unfinished_file, write_atomically};

/// Where rightsize keeps its records: `RIGHTSIZE_CACHE_DIR`, or the user's cache.
pub fn cache_dir() -> &'static Path {
    static DIR: LazyLock<PathBuf> = LazyLock::new(|| {
        // rightsize refuses to run without one, so this only keeps a stray write out of harm's way.
        let dir = configured_cache_dir().unwrap_or_else(|| "/nonexistent/rightsize".into());
        // Tests change the working directory, and helper processes have their own.
        path::absolute(&dir).unwrap_or(dir)
    });
    &DIR
}

/// `None` for a user who has no home and has set no `RIGHTSIZE_CACHE_DIR`.
#[doc(hidden)]
pub fn configured_cache_dir() -> Option<PathBuf> {
    let set = |name: &str| env::var_os(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let users_cache = || {
        if cfg!(windows) {
            set("LOCALAPPDATA").or_else(|| Some(env::home_dir()?.join("AppData").join("Local")))
        } else {
            Some(env::home_dir()?.join(".cache"))
        }
    };
    set("RIGHTSIZE_CACHE_DIR").or_else(|| Some(users_cache()?.join("rightsize")))
}

/// A file with no name, so not even a kill leaves it behind. It is in the cache, since the
/// temporary directory is often in memory.
pub fn scratch_file() -> io::Result<File> {
    fs::create_dir_all(cache_dir())?;
    tempfile::tempfile_in(cache_dir())
}

/// Creates the directory that is to hold `path`, and gives it.
#[doc(hidden)]
pub fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    Ok(parent)
}
