//! Locks between processes.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::create_parent;

/// Opens the file that stands for a lock between processes.
pub fn lock_file(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// An exclusive lock between threads and processes, released on drop or on the holder's death.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Blocks until the lock is ours.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = lock_file(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    /// The lock's own file, in which its holder may say who it is.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// Takes the lock unless someone holds it.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = lock_file(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}
