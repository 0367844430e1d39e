//! What this machine and this process offer: settings, the cache, processes, threads and timings.

mod cache;
mod events;
pub(crate) mod json;
mod locks;
mod misspelling;
pub(crate) mod process;
pub(crate) mod runtime;
mod settings;
pub(crate) mod timings;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub use rightsize_backends::host::scale_timeout;
pub(crate) use rightsize_backends::host::{
    Hashing, Lock, Progress, cache_dir, create_parent, delete_tree, random_hex, rng, say,
    scratch_file, sha256, unfinished_directory, unfinished_file, write_atomically,
};

pub(crate) use self::cache::{
    check_cache, create_private, remove_staged, set_mode, staging_directory, users_secret,
};
pub(crate) use self::events::Events;
pub(crate) use self::locks::{HeldLock, lock_file, lock_unless_held_up};
use self::runtime::Runtimes;
pub(crate) use self::settings::{Reaper, Settings};
use self::timings::Timings;

/// This layer's state. Each part is made on first use, since the keeper needs only some of them.
struct Host {
    settings: LazyLock<Settings>,
    runtimes: Runtimes,
    timings: LazyLock<Timings>,
    #[cfg(target_os = "linux")]
    boot: LazyLock<Option<process::Boot>>,
}

static HOST: Host = Host {
    settings: LazyLock::new(Settings::from_environment),
    runtimes: Runtimes::new(),
    timings: LazyLock::new(|| Timings::new(settings().timings)),
    #[cfg(target_os = "linux")]
    boot: LazyLock::new(process::Boot::read),
};

pub(crate) fn settings() -> &'static Settings {
    &HOST.settings
}

pub(crate) fn timings() -> &'static Timings {
    &HOST.timings
}

/// Locks regardless of poison: one test's panic must not stop the cleanup after the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
