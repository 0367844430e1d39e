//! The states on disk, and the notes on set-ups that cannot be cached.
//!
//! A state is a tar file, followed by a checksum of its key and its content.
//!
//! It is no image, since it must hold volumes and go with the cache directory. The price is that a
//! set-up which deletes a file of the image is not cached.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};

use rightsize_backends::Layer;
use rightsize_backends::oci::file_archive::Packer;
use tempfile::NamedTempFile;

use crate::host;
use crate::{Error, Result};

/// Starts the name of each file. A release that stores something else changes it, and removes the
/// files of the others.
const FORMAT: &str = "v2-";

/// How long a refusal stands. Its cause may have been a busy machine, or may have been mended.
const REFUSAL_LIFE: Duration = Duration::from_secs(3600);

const BUFFER: usize = 1 << 18;
const CHECKSUM_BYTES: u64 = 4;

/// It is open, so an eviction cannot take it from us.
pub(in crate::start) struct CachedState {
    key: String,
    file: File,
    /// With a position of its own, so that it is read while `file` is.
    for_checksum: File,
}

/// A state that nobody can use yet. Dropping it removes it.
pub(super) struct NewState {
    key: String,
    file: NamedTempFile,
}

impl CachedState {
    pub(super) fn open(key: &str) -> Option<Self> {
        let open = || File::open(path(key, "tar")).ok();
        let state = Self { key: key.to_owned(), file: open()?, for_checksum: open()? };
        // Eviction goes by this.
        let _ = state.file.set_modified(SystemTime::now());
        Some(state)
    }

    pub(in crate::start) fn archive(&self) -> Result<File> {
        rewound(&self.file).map_err(Error::io("read", &path(&self.key, "tar")))
    }

    /// Its checksum tells it from other states that have had its key.
    pub(super) fn as_layer(&self) -> io::Result<Layer> {
        let mut checksum = [0; CHECKSUM_BYTES as usize];
        let length = (&self.file).seek(SeekFrom::End(-(CHECKSUM_BYTES as i64)))?;
        (&self.file).read_exact(&mut checksum)?;
        let version = format!("{length}-{}", hex::encode(checksum));
        Ok(Layer::new(path::absolute(path(&self.key, "tar"))?, version))
    }

    /// Reads all of it, on a thread of its own.
    pub(super) fn is_intact(&self) -> impl Future<Output = bool> + use<> {
        let (key, file) = (self.key.clone(), rewound(&self.for_checksum));
        host::runtime::run_blocking(move || {
            file.and_then(|file| matches_checksum(&key, &file)).unwrap_or(false)
        })
    }

    pub(super) fn discard(&self) {
        let _ = fs::remove_file(path(&self.key, "tar"));
    }
}

impl NewState {
    /// Writes the entries of `archive` that `keeps` wants.
    pub(super) fn write(
        key: &str,
        archive: &File,
        mut keeps: impl FnMut(&Path) -> bool,
    ) -> io::Result<Self> {
        let file = tempfile::Builder::new().prefix(FORMAT).tempfile_in(directory())?;
        let mut packer =
            Packer::with_writer(BufWriter::with_capacity(BUFFER, Checksummed::new(key, file)));
        packer.renamed(archive, |path| keeps(path).then(|| path.to_owned()))?;
        let (mut file, checksum) = packer.into_writer()?.into_inner()?.finish();
        file.write_all(&checksum)?;
        Ok(Self { key: key.to_owned(), file })
    }

    pub(super) fn size(&self) -> u64 {
        self.file.as_file().metadata().map_or(0, |file| file.len())
    }

    pub(super) fn publish(self) -> io::Result<()> {
        self.file.persist(path(&self.key, "tar"))?;
        Ok(())
    }
}

fn rewound(file: &File) -> io::Result<File> {
    let mut file = file.try_clone()?;
    file.rewind().map(|()| file)
}

fn matches_checksum(key: &str, file: &File) -> io::Result<bool> {
    let length = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES);
    let (mut file, mut content) =
        (BufReader::with_capacity(BUFFER, file), Checksummed::new(key, io::sink()));
    io::copy(&mut (&mut file).take(length), &mut content)?;
    let mut stored = Vec::new();
    file.read_to_end(&mut stored)?;
    Ok(stored == content.finish().1)
}

/// A CRC, since tests are built without optimisation, and SHA-256 would then outlast the start.
struct Checksummed<W> {
    writer: W,
    hasher: crc32fast::Hasher,
}

impl<W> Checksummed<W> {
    fn new(key: &str, writer: W) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(key.as_bytes());
        Self { writer, hasher }
    }

    fn finish(self) -> (W, [u8; CHECKSUM_BYTES as usize]) {
        (self.writer, self.hasher.finalize().to_le_bytes())
    }
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Spares later starts the time that it took to find out that this state cannot be cached.
pub(super) fn refuse(key: &str, reason: &str) {
    let _ = fs::write(path(key, "refused"), reason);
    remove_outdated(REFUSAL_LIFE);
}

pub(super) fn refusal(key: &str) -> Option<String> {
    let path = path(key, "refused");
    fs::read_to_string(&path).ok().filter(|_| !is_older(&path, REFUSAL_LIFE))
}

/// Held by the start that is to cache this state.
pub(super) fn lock_path(key: &str) -> Result<PathBuf> {
    host::create_private(&directory()).map_err(Error::io("create", &directory()))?;
    Ok(path(key, "lock"))
}

/// Removes the states that were used longest ago until the rest fit, and gives the bytes freed.
pub(crate) fn evict(limit: u64) -> u64 {
    let mut freed = remove_outdated(if limit == 0 { Duration::ZERO } else { REFUSAL_LIFE });
    let describe = |path: PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), path))
    };
    let mut states: Vec<_> = files().filter(|path| is_state(path)).filter_map(describe).collect();
    states.sort_by_key(|&(used, ..)| std::cmp::Reverse(used));
    let mut total = 0;
    for (_, size, path) in states {
        total += size;
        if total > limit && fs::remove_file(&path).is_ok() {
            freed += size;
        }
    }
    freed
}

/// Removes the files of other formats, and the locks, refusals and unfinished states of this age.
fn remove_outdated(age: Duration) -> u64 {
    let is_outdated = |path: &PathBuf| {
        let is_ours = path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(FORMAT));
        !is_ours || !is_state(path) && is_older(path, age)
    };
    let remove = |path: PathBuf| {
        let size = path.metadata().ok()?.len();
        fs::remove_file(path).ok().map(|()| size)
    };
    files().filter(is_outdated).filter_map(remove).sum()
}

fn is_state(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tar")
}

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|file| file.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= age))
}

fn files() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory()).into_iter().flatten().flatten().map(|file| file.path())
}

fn path(key: &str, extension: &str) -> PathBuf {
    directory().join(format!("{FORMAT}{key}.{extension}"))
}

fn directory() -> PathBuf {
    host::cache_dir().join("warm")
}
