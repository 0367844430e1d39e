//! This machine's side of things, shared by the drivers and by the policy above them.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

/// Where rightsize keeps its records: `RIGHTSIZE_CACHE_DIR`, or the user's cache.
pub fn cache_dir() -> &'static Path {
    static DIR: LazyLock<PathBuf> = LazyLock::new(|| {
        let set = |name: &str| env::var_os(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let dir = set("RIGHTSIZE_CACHE_DIR").unwrap_or_else(|| {
            let home = env::home_dir().unwrap_or_else(env::temp_dir);
            let base = if cfg!(windows) {
                set("LOCALAPPDATA").unwrap_or_else(|| home.join("AppData").join("Local"))
            } else {
                home.join(".cache")
            };
            base.join("rightsize")
        });
        // Tests change the working directory, and helper processes have their own.
        path::absolute(&dir).unwrap_or(dir)
    });
    &DIR
}

/// A file with no name, so not even a kill leaves it behind. It is in the cache, since the
/// temporary directory is often in memory.
pub fn scratch_file() -> io::Result<File> {
    fs::create_dir_all(cache_dir())?;
    tempfile::tempfile_in(cache_dir())
}

/// Writes a file so that a reader sees all of the old content or all of the new.
#[doc(hidden)]
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(create_parent(path)?)?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}

/// Creates the directory that is to hold `path`, and gives it.
#[doc(hidden)]
pub fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    Ok(parent)
}

/// Opens the file that stands for a lock between processes.
#[doc(hidden)]
pub fn lock_file(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// An exclusive lock between threads and processes, released on drop or on the holder's death.
#[derive(Debug)]
#[doc(hidden)]
pub struct Lock(File);

impl Lock {
    /// Blocks until the lock is ours.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = lock_file(path)?;
        file.lock()?;
        Ok(Self(file))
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

/// Runs blocking work off the runtime's thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let result = tokio::task::spawn_blocking(work).await;
    result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// The SHA-256 of `bytes`, in lowercase hexadecimal.
#[doc(hidden)]
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A writer that hashes what passes through it.
#[derive(Debug)]
#[doc(hidden)]
pub struct Hashing<W> {
    writer: W,
    hasher: Sha256,
}

impl<W: Write> Hashing<W> {
    /// Wraps `writer`.
    pub fn new(writer: W) -> Self {
        Self { writer, hasher: Sha256::new() }
    }

    /// The writer, and the SHA-256 of what was written, in lowercase hexadecimal.
    pub fn finish(self) -> (W, String) {
        (self.writer, hex::encode(self.hasher.finalize()))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
