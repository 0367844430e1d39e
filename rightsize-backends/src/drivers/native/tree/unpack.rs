use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, chown, fchown, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{CWD, FileType, Mode, XattrFlags, fsetxattr, lsetxattr, mknodat};
use tar::{Archive, Entry, EntryType, Header};

use super::{
    CAPABILITY_ATTRIBUTE, CAPABILITY_RECORD, Dialect, OPAQUE_ATTRIBUTE, OPAQUE_ENTRY, Slice,
    WHITEOUT,
};
use crate::drivers::native::context::Context;
use crate::{Failure, Result};

/// Unpacks at `/`. The caller has changed its root, so the kernel confines every path and link.
pub(crate) fn unpack(archive: Slice, dialect: Dialect) -> Result<()> {
    let mut unpacker = Unpacker { archive: archive.clone(), dialect, directories: Vec::new() };
    for entry in Archive::new(archive).entries_with_seek()? {
        // The reader's own message quotes the bytes that it could not parse.
        let mut entry = entry.map_err(|_| Failure::other("the archive is damaged or cut short"))?;
        let path: PathBuf = Path::new("/").join(entry.path()?).components().collect();
        unpacker.entry(&path, &mut entry).cannot(format_args!("write `{}`", path.display()))?;
    }
    for (path, modified) in unpacker.directories {
        // A later entry may have replaced it.
        if path.is_dir() {
            File::open(path)?.set_modified(modified)?;
        }
    }
    Ok(())
}

struct Unpacker {
    archive: Slice,
    dialect: Dialect,
    /// Their times are set last, since filling a directory changes it.
    directories: Vec<(PathBuf, SystemTime)>,
}

impl Unpacker {
    fn entry(&mut self, path: &Path, entry: &mut Entry<'_, Slice>) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default().as_bytes();
        if self.dialect == Dialect::Layer
            && let Some(hidden) = name.strip_prefix(WHITEOUT.as_bytes())
        {
            return if name == OPAQUE_ENTRY.as_bytes() {
                make_opaque(path.parent().unwrap_or(path))
            } else {
                self.white_out(&path.with_file_name(OsStr::from_bytes(hidden)))
            };
        }
        let target = entry.link_name()?.map(PathBuf::from).unwrap_or_default();
        let attributes = Attributes::of(entry.header())?;
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                self.file(path, entry, &attributes)
            }
            EntryType::Directory => self.directory(path, &attributes),
            // The working directory may lie outside the root.
            EntryType::Link => {
                self.create(path, |path| fs::hard_link(Path::new("/").join(&target), path))
            }
            EntryType::Symlink => {
                self.create(path, |path| symlink(&target, path))?;
                attributes.own(|uid, gid| lchown(path, uid, gid))
            }
            EntryType::Fifo => {
                self.create(path, |path| make_node(path, FileType::Fifo))?;
                attributes.own(|uid, gid| lchown(path, uid, gid))?;
                fs::set_permissions(path, attributes.permissions())
            }
            // An image's devices would be the machine's.
            _ => Ok(()),
        }
    }

    fn file(&self, path: &Path, entry: &mut Entry<'_, Slice>, with: &Attributes) -> io::Result<()> {
        let mut file = self.create(path, |path| File::create_new(path))?;
        if entry.header().entry_type() == EntryType::GNUSparse {
            io::copy(entry, &mut file)?;
        } else {
            self.archive.part(entry.raw_file_position(), entry.size())?.send_to(&file)?;
        }
        // In this order, because a change of owner clears setuid bits and capabilities.
        with.own(|uid, gid| fchown(&file, uid, gid))?;
        file.set_permissions(with.permissions())?;
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            if record.key() == Ok(CAPABILITY_RECORD) {
                // Not every file system or user namespace can hold them.
                let _ = fsetxattr(
                    &file,
                    CAPABILITY_ATTRIBUTE,
                    record.value_bytes(),
                    XattrFlags::empty(),
                );
            }
        }
        file.set_modified(with.modified)
    }

    fn directory(&mut self, path: &Path, attributes: &Attributes) -> io::Result<()> {
        let existing = match self.dialect {
            Dialect::Files => path.metadata(),
            Dialect::Layer => path.symlink_metadata(),
        };
        match existing.map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_dir() => {}
            Ok(_) if self.dialect == Dialect::Files => return Err(ErrorKind::NotADirectory.into()),
            existing => {
                self.create(path, |path| fs::create_dir(path))?;
                if existing.is_ok_and(|kind| kind.is_char_device()) {
                    make_opaque(path)?;
                }
            }
        }
        attributes.own(|uid, gid| chown(path, uid, gid))?;
        self.directories.push((path.to_owned(), attributes.modified));
        fs::set_permissions(path, attributes.permissions())
    }

    /// A whiteout applies to the layers below, never to what its own layer has.
    fn white_out(&self, path: &Path) -> io::Result<()> {
        match path.symlink_metadata() {
            Ok(existing) if existing.is_dir() => make_opaque(path),
            Ok(_) => Ok(()),
            Err(_) => self.create(path, |path| make_node(path, FileType::CharacterDevice)),
        }
    }

    /// Makes a file, along with missing parents and in place of one that is there.
    fn create<T>(&self, path: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        match make(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir_all(path.parent().unwrap_or(path))?;
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if self.dialect == Dialect::Layer && path.symlink_metadata()?.is_dir() {
                    fs::remove_dir_all(path)?
                } else {
                    fs::remove_file(path)?
                }
            }
            result => return result,
        }
        make(path)
    }
}

fn make_node(path: &Path, kind: FileType) -> io::Result<()> {
    Ok(mknodat(CWD, path, kind, Mode::empty(), 0)?)
}

fn make_opaque(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    Ok(lsetxattr(directory, OPAQUE_ATTRIBUTE, b"y", XattrFlags::empty())?)
}

struct Attributes {
    uid: u32,
    gid: u32,
    mode: u32,
    modified: SystemTime,
}

impl Attributes {
    /// Some writers leave the numbers that they do not care about blank.
    fn of(header: &Header) -> io::Result<Self> {
        let since_epoch = Duration::from_secs(header.mtime().unwrap_or(0));
        Ok(Self {
            uid: header.uid().unwrap_or(0) as u32,
            gid: header.gid().unwrap_or(0) as u32,
            mode: header.mode()?,
            modified: UNIX_EPOCH.checked_add(since_epoch).unwrap_or(UNIX_EPOCH),
        })
    }

    fn permissions(&self) -> Permissions {
        Permissions::from_mode(self.mode & 0o7777)
    }

    /// An owner that this user has no id for is left as root.
    fn own(&self, chown: impl Fn(Option<u32>, Option<u32>) -> io::Result<()>) -> io::Result<()> {
        match chown(Some(self.uid), Some(self.gid)) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            result => result,
        }
    }
}
