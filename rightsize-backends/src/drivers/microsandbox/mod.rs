//! The microsandbox driver: each container in a microVM of its own.
//!
//! The [`msb`] command keeps the images, and boots, pauses and removes the machines. What happens
//! inside one goes through its [`agent`]. [`client`] is the [`Backend`](crate::Backend), and runs
//! in the test. Each container has a [`supervisor`] process, which holds the workload's output and
//! carries its traffic on the [`net`], so both last exactly as long as the container.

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
