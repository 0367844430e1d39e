//! The archives of [`copy_in`](crate::Backend::copy_in) and [`copy_out`](crate::Backend::copy_out).

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use tar::{Archive, Builder, EntryType, Header};

use crate::host;

const BUFFER: usize = 1 << 18;

/// Writes an archive to be unpacked at a guest's `/`. What it takes from this machine is root's,
/// unless an owner is given.
pub struct Packer<W: Write = BufWriter<File>>(Builder<W>);

impl Packer {
    /// Starts an archive in a scratch file.
    pub fn new() -> io::Result<Self> {
        Ok(Self::with_writer(BufWriter::with_capacity(BUFFER, host::scratch_file()?)))
    }

    /// The finished archive, positioned at its start.
    pub fn finish(self) -> io::Result<File> {
        let mut file = self.into_writer()?.into_inner()?;
        file.rewind()?;
        Ok(file)
    }
}

impl<W: Write> Packer<W> {
    /// Starts an archive in `writer`.
    pub fn with_writer(writer: W) -> Self {
        Self(Builder::new(writer))
    }

    /// Ends the archive and gives its writer back.
    pub fn into_writer(self) -> io::Result<W> {
        self.0.into_inner()
    }

    /// Adds a file of `size` bytes.
    pub fn file(&mut self, path: &str, mode: u32, size: u64, data: impl Read) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, mode, size), relative(path), data)
    }

    /// Adds an empty directory.
    pub fn directory(&mut self, path: &str, mode: u32) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Directory, mode, 0), relative(path), io::empty())
    }

    /// Adds a file, a link, or a directory without its content.
    pub fn entry(&mut self, path: &str, mode: u32, source: &Path) -> io::Result<()> {
        self.owned_entry(path, mode, (0, 0), source)
    }

    /// Like [`entry`](Self::entry), for another user and group than root.
    pub fn owned_entry(
        &mut self,
        path: &str,
        mode: u32,
        (uid, gid): (u32, u32),
        source: &Path,
    ) -> io::Result<()> {
        let metadata = source.symlink_metadata()?;
        let mut header = header(EntryType::Regular, mode, 0);
        header.set_uid(uid.into());
        header.set_gid(gid.into());
        let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        header.set_mtime(modified.as_secs());
        if metadata.is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            self.0.append_link(&mut header, relative(path), fs::read_link(source)?)
        } else if metadata.is_dir() {
            header.set_entry_type(EntryType::Directory);
            self.0.append_data(&mut header, relative(path), io::empty())
        } else {
            header.set_size(metadata.len());
            // A file that grows meanwhile must not overrun its header.
            let data = BufReader::with_capacity(BUFFER, File::open(source)?.take(metadata.len()));
            self.0.append_data(&mut header, relative(path), data)
        }
    }

    /// Adds a file, a link or a whole directory, with the modes that it has.
    pub fn tree(&mut self, path: &str, source: &Path) -> io::Result<()> {
        let metadata = source.symlink_metadata()?;
        self.entry(path, mode_of(&metadata), source)?;
        if metadata.is_dir() {
            for child in fs::read_dir(source)? {
                let child = child?;
                self.tree(&format!("{path}/{}", child.file_name().display()), &child.path())?;
            }
        }
        Ok(())
    }

    /// Adds what `copy_out` gave for `guest_path`, at that path, without what is in `omitted`.
    pub fn copied(&mut self, guest_path: &str, archive: File, omitted: &[&str]) -> io::Result<()> {
        let is_omitted = |path: &Path| omitted.iter().any(|it| path.starts_with(relative(it)));
        let parent = relative(guest_path).parent().unwrap_or(Path::new(""));
        self.renamed(&archive, |path| Some(parent.join(path)).filter(|path| !is_omitted(path)))
    }

    /// Adds those entries of another archive to which `rename` gives a path.
    pub fn renamed(
        &mut self,
        archive: &File,
        mut rename: impl FnMut(&Path) -> Option<PathBuf>,
    ) -> io::Result<()> {
        for entry in Archive::new(BufReader::with_capacity(BUFFER, archive)).entries()? {
            let entry = entry?;
            let Some(path) = rename(&entry.path()?) else { continue };
            let mut header = entry.header().clone();
            match (header.entry_type(), entry.link_name()?.map(PathBuf::from)) {
                (EntryType::Link, Some(to)) => {
                    self.0.append_link(&mut header, path, rename(&to).unwrap_or(to))
                }
                (EntryType::Symlink, Some(to)) => self.0.append_link(&mut header, path, to),
                _ => {
                    header.set_size(entry.size());
                    self.0.append_data(&mut header, path, entry)
                }
            }?;
        }
        Ok(())
    }
}

/// The permission bits of a file of this machine.
pub fn mode_of(metadata: &Metadata) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o7777;
    // There is no executable bit to go by, and scripts must run.
    #[cfg(not(unix))]
    return if metadata.permissions().readonly() { 0o555 } else { 0o755 };
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

fn relative(guest_path: &str) -> &Path {
    Path::new(guest_path.trim_start_matches('/'))
}
