use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

use super::{
    CAPABILITY_ATTRIBUTE, CAPABILITY_RECORD, Dialect, OPAQUE_ENTRY, Slice, WHITEOUT, attribute,
    is_opaque,
};
use crate::Result;
use crate::drivers::native::context::Context;

const BLOCK: u64 = 512;

/// Writes a tar file with numeric owners. The trees may change meanwhile.
pub(crate) struct Packer {
    archive: Builder<File>,
    dialect: Dialect,
    /// The first name of each file that has several.
    linked: HashMap<(u64, u64), PathBuf>,
}

impl Packer {
    pub(crate) fn new(file: File, dialect: Dialect) -> Self {
        Self { archive: Builder::new(file), dialect, linked: HashMap::new() }
    }

    /// Adds a tree under `name`, or only its content if that is empty.
    pub(crate) fn add(&mut self, source: &Path, name: &Path) -> Result<()> {
        let mut pending = vec![(source.to_owned(), name.to_owned())];
        while let Some((source, name)) = pending.pop() {
            let children = match self.entry(&source, &name) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                result => result.cannot(format_args!("pack `{}`", name.display()))?,
            };
            pending
                .extend(children.iter().rev().map(|child| (source.join(child), name.join(child))));
        }
        Ok(())
    }

    /// Adds a file that holds `content`.
    pub(crate) fn add_slice(&mut self, name: &Path, content: &Slice) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_mode(0o644);
        self.content(header, name, content)
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.archive.finish().cannot("finish an archive")
    }

    /// Adds one entry, and gives the names in it.
    fn entry(&mut self, source: &Path, name: &Path) -> io::Result<Vec<OsString>> {
        let metadata = source.symlink_metadata()?;
        let kind = metadata.file_type();
        if kind.is_dir() {
            return self.directory(source, name, &metadata);
        } else if kind.is_file() {
            self.file(source, name, &metadata)?;
        } else if kind.is_symlink() {
            let mut header = header(EntryType::Symlink, &metadata);
            self.archive.append_link(&mut header, name, fs::read_link(source)?)?;
        } else if kind.is_fifo() {
            self.empty(header(EntryType::Fifo, &metadata), name)?;
        } else if kind.is_char_device() && metadata.rdev() == 0 && self.dialect == Dialect::Layer {
            let mut whiteout = OsString::from(WHITEOUT);
            whiteout.push(name.file_name().unwrap_or_default());
            self.empty(header(EntryType::Regular, &metadata), &name.with_file_name(whiteout))?;
        }
        Ok(Vec::new())
    }

    fn directory(
        &mut self,
        source: &Path,
        name: &Path,
        of: &Metadata,
    ) -> io::Result<Vec<OsString>> {
        if name != Path::new("") {
            self.empty(header(EntryType::Directory, of), name)?;
        }
        if self.dialect == Dialect::Layer && is_opaque(source) {
            self.empty(header(EntryType::Regular, of), &name.join(OPAQUE_ENTRY))?;
        }
        let children = fs::read_dir(source)?.map(|child| Ok(child?.file_name()));
        let mut children = children.collect::<io::Result<Vec<_>>>()?;
        children.sort_unstable();
        Ok(children)
    }

    fn file(&mut self, source: &Path, name: &Path, metadata: &Metadata) -> io::Result<()> {
        let file = File::open(source)?;
        if metadata.nlink() > 1 {
            match self.linked.entry((metadata.dev(), metadata.ino())) {
                Entry::Occupied(first) => {
                    let mut header = header(EntryType::Link, metadata);
                    return self.archive.append_link(&mut header, name, first.get());
                }
                Entry::Vacant(first) => _ = first.insert(name.to_owned()),
            }
        }
        if self.dialect == Dialect::Layer
            && let Some(capabilities) = attribute(source, CAPABILITY_ATTRIBUTE)
        {
            self.archive.append_pax_extensions([(CAPABILITY_RECORD, &capabilities[..])])?;
        }
        let content = Slice::new(file.into(), 0, metadata.len());
        self.content(header(EntryType::Regular, metadata), name, &content)
    }

    /// The builder writes the header alone, so that the kernel can copy the content.
    fn content(&mut self, mut header: Header, name: &Path, content: &Slice) -> io::Result<()> {
        header.set_size(content.length);
        self.empty(header, name)?;
        let file = self.archive.get_mut();
        let end = file.stream_position()? + content.length.next_multiple_of(BLOCK);
        match content.send_to(file) {
            // A file that has shrunk is filled up with zeroes, like the last block.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
            result => result?,
        }
        file.seek(SeekFrom::Start(end)).map(drop)
    }

    fn empty(&mut self, mut header: Header, name: &Path) -> io::Result<()> {
        self.archive.append_data(&mut header, name, io::empty())
    }
}

fn header(kind: EntryType, metadata: &Metadata) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(0);
    header.set_mode(metadata.mode() & 0o7777);
    header.set_uid(metadata.uid().into());
    header.set_gid(metadata.gid().into());
    header.set_mtime(metadata.mtime().max(0) as u64);
    header
}
