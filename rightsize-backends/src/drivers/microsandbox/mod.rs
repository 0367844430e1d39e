//! The microsandbox driver: each container in a microVM of its own.
//!
//! The [`msb`] command keeps the images, and boots, pauses and removes the machines. What happens
//! inside one goes through its [`agent`]. [`client`] is the [`Backend`](crate::Backend), and runs
//! in the test. Each container has a [`supervisor`] process, which holds the workload's output and
//! carries its traffic on the [`net`], so both last exactly as long as the container.
//!
//! msb's Rust library would bring some 400 crates. The price of doing without it is that the driver
//! knows a few paths in msb's directory, and so accepts one series of versions.
//!
//! | for | calls of `msb` |
//! |---|---|
//! | a process's first use | 1, to check the version of an msb that it has not downloaded |
//! | a start | 1; 3 if a directory is copied read-only, since only a booted guest can say what that must be merged with; up to 2 more for each boot with a numeric user on an image without `/etc/passwd` |
//! | a removal, a pause, an unpause | 1 |
//! | a checkpoint | 2; 4 for the first of an image |
//!
//! If a boot finds an image damaged, that is removed and fetched again, as far as the pull policy
//! allows. A checkpoint's image has no source, and is not. A boot that loses a race for msb's
//! database is tried again too.

mod agent;
mod checkpoint;
mod client;
mod image;
mod machine;
mod msb;
mod net;
mod supervisor;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::client::connect;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
