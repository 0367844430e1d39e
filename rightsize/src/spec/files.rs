//! Files of this machine, or bytes, as they are to be in a container.

use std::ffi::OsString;
use std::fmt::{self, Debug};
use std::fs::{self, File, FileType};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rightsize_backends::oci::file_archive::{Packer, mode_of};

use super::{links, shebang};
use crate::host::{self, Hashing};
use crate::{Error, Result};

/// A file, a directory tree or bytes, to be copied into a container.
///
/// Copies belong to root. So that any user of the container can use them, a file keeps its mode but
/// becomes readable by all, and executable by all if its owner may execute it. Bytes get `0o644`.
///
/// ```
/// use rightsize::{Container, Files};
///
/// let builder = Container::builder("redis:7-alpine")
///     .with_copy(Files::from_path("tests/dump.rdb").writable(), "/data/dump.rdb")
///     .with_copy(Files::from_bytes("secret").with_mode(0o400), "/run/key");
/// ```
///
/// - A file's target includes its name. A directory's content goes directly under the target, and
///   is merged with what is there. Long paths, empty directories and symbolic links are kept.
/// - A directory that exists keeps its owner and mode, unless the copy of it is empty or writable.
/// - Content is never changed. So a script that could not run is refused: one in UTF-16, with a
///   byte-order mark, or whose first line ends with CRLF. That covers shell scripts and, except on
///   Windows, each executable file that begins with `#!`.
/// - Copies stream through the cache directory, so a file of any size takes little memory.
/// - On microsandbox a hard link arrives as a second file, and names must be UTF-8.
#[derive(Clone, PartialEq)]
#[doc(alias = "CopyDataSource")]
#[must_use]
pub struct Files {
    pub(super) source: Source,
    pub(crate) mode: Option<u32>,
    pub(crate) writable: bool,
    pub(super) is_like_a_mount: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Source {
    Path(PathBuf),
    Bytes(Arc<Vec<u8>>),
}

/// One file, directory or link of a copy.
pub(crate) struct Entry<'a> {
    /// Empty for the copy's root, and otherwise starting with `/`.
    pub(crate) suffix: &'a str,
    pub(crate) mode: u32,
    pub(crate) content: Content<'a>,
}

pub(crate) enum Content<'a> {
    Path(&'a Path, FileType),
    Bytes(&'a [u8]),
}

type Visit<'a> = &'a mut dyn FnMut(Entry) -> io::Result<()>;

impl Files {
    /// A file or directory of this machine.
    ///
    /// A link in a directory is copied as a link, unless it leads to a file that the container would
    /// not find that way. Then that file is copied in its place.
    ///
    /// That holds for a relative link that leaves the directory, and for an absolute one that is
    /// not into the system's own directories, such as `/etc` and `/usr`. A project that lies in one
    /// of those, such as `/opt/app`, does not count as the system's. A link that leads nowhere here
    /// either is copied as it is.
    pub fn from_path(path: impl AsRef<Path>) -> Self {
        Self::of(Source::Path(path.as_ref().to_owned()))
    }

    /// One file with this content.
    pub fn from_bytes(content: impl Into<Vec<u8>>) -> Self {
        Self::of(Source::Bytes(Arc::new(content.into())))
    }

    fn of(source: Source) -> Self {
        Self { source, mode: None, writable: false, is_like_a_mount: false }
    }

    /// Copies what a mount would show: each file keeps its mode, and each link stays a link. Sockets, pipes
    /// and devices are left out.
    ///
    /// A [writable](Self::writable) copy keeps its owners too, and any user may add files to its directories.
    #[doc(hidden)]
    pub fn like_a_mount(mut self) -> Self {
        self.is_like_a_mount = true;
        self
    }

    /// Gives the file, or each file of the tree, exactly these permission bits.
    pub fn with_mode(mut self, mode: u32) -> Self {
        self.mode = Some(mode & 0o7777);
        self
    }

    /// Lets any user of the container change its copy. The original is never affected.
    ///
    /// An image that takes its data over when it starts, as Redis does with `/data/dump.rdb`, needs
    /// this.
    pub fn writable(mut self) -> Self {
        self.writable = true;
        self
    }

    pub(super) fn is_directory(&self) -> bool {
        matches!(&self.source, Source::Path(path) if path.is_dir())
    }

    /// Fails if the source is not there.
    pub(super) fn check_source(&self) -> Result<()> {
        match &self.source {
            Source::Path(path) => path.metadata().map(drop).map_err(Error::io("copy", path)),
            Source::Bytes(_) => Ok(()),
        }
    }

    /// Fails if the source is not there, or would be of no use at `guest_path`.
    pub(crate) fn check(&self, guest_path: &str) -> Result<()> {
        self.check_source()?;
        // A final `/` asks for a copy into a directory, which would become a file of that name.
        if guest_path.ends_with('/') && !self.is_directory() {
            let problem = format!("`{guest_path}` names a directory, and the copy is one file");
            return Err(Error::invalid(problem, "add the file's name"));
        }
        let mut refusal = None;
        self.walk(&mut |entry| {
            refusal = refusal.take().or(shebang::refusal(guest_path, &entry)?);
            Ok(())
        })?;
        refusal.map_or(Ok(()), Err)
    }

    /// The file with this [suffix](Entry::suffix), if there is one.
    pub(super) fn read(&self, suffix: &str) -> Result<Option<Vec<u8>>> {
        match &self.source {
            Source::Bytes(bytes) => Ok(suffix.is_empty().then(|| bytes.to_vec())),
            Source::Path(root) => {
                let path: PathBuf =
                    root.join(suffix.trim_start_matches('/')).components().collect();
                path.is_file()
                    .then(|| fs::read(&path).map_err(Error::io("read", &path)))
                    .transpose()
            }
        }
    }

    /// What stays the same when a file of this machine is edited.
    pub(crate) fn origin(&self) -> OsString {
        match &self.source {
            Source::Path(path) => std::path::absolute(path).unwrap_or_default().into(),
            Source::Bytes(bytes) => host::sha256(&**bytes).into(),
        }
    }

    /// An archive for [`copy_in`](rightsize_backends::Backend::copy_in).
    pub(crate) fn pack(&self, guest_path: &str) -> Result<File> {
        let mut packer = Packer::new().map_err(Error::io("write to", host::cache_dir()))?;
        self.walk(&mut |entry| {
            let path = format!("{guest_path}{}", entry.suffix);
            match entry.content {
                Content::Bytes(bytes) => packer.file(&path, entry.mode, bytes.len() as u64, bytes),
                // Left implicit, so that a directory that is already there keeps its owner and
                // mode.
                Content::Path(source, kind)
                    if kind.is_dir()
                        && !self.writable
                        && fs::read_dir(source)?.next().is_some() =>
                {
                    Ok(())
                }
                Content::Path(source, _) => {
                    packer.owned_entry(&path, entry.mode, self.owner(source)?, source)
                }
            }
        })?;
        packer.finish().map_err(Error::io("write to", host::cache_dir()))
    }

    /// The SHA-256 of a file's bytes, or of a tree's names, modes and bytes.
    pub(crate) fn digest(&self) -> Result<String> {
        let mut hasher = Hashing::new(io::sink());
        self.walk(&mut |Entry { suffix, mode, content }| match content {
            Content::Bytes(bytes) => hasher.write_all(bytes),
            Content::Path(_, kind) if kind.is_dir() => write!(hasher, "d{suffix}\0"),
            Content::Path(path, kind) if kind.is_symlink() => {
                write!(hasher, "l{suffix}\0{}\0", fs::read_link(path)?.display())
            }
            Content::Path(path, _) => {
                let mut file = File::open(path)?;
                if !suffix.is_empty() {
                    write!(hasher, "f{suffix}\0{mode:o} {}\0", file.metadata()?.len())?;
                }
                io::copy(&mut file, &mut hasher).map(drop)
            }
        })?;
        Ok(hasher.finish().1)
    }

    /// The SHA-256 of each file's mode and owner.
    pub(super) fn digest_of_permissions(&self) -> Result<String> {
        let mut hasher = Hashing::new(io::sink());
        self.walk(&mut |entry| match entry.content {
            Content::Path(path, _) => write!(hasher, "{:o} {:?}\0", entry.mode, self.owner(path)?),
            Content::Bytes(_) => Ok(()),
        })?;
        Ok(hasher.finish().1)
    }

    /// Visits parents before their children, in the order of their names.
    pub(crate) fn walk(&self, visit: Visit) -> Result<()> {
        match &self.source {
            Source::Path(path) => {
                let root = path.canonicalize().map_err(Error::io("copy", path))?;
                self.walk_from(&root, "", &[&root], visit)
            }
            Source::Bytes(bytes) => {
                let mode = self.mode.unwrap_or(self.open_to_all(0o644));
                visit(Entry { suffix: "", mode, content: Content::Bytes(bytes) })
                    .map_err(Error::io("write to", host::cache_dir()))
            }
        }
    }

    /// `roots` are the tree's own, and then where each link that has been followed leads.
    fn walk_from(&self, path: &Path, suffix: &str, roots: &[&Path], visit: Visit) -> Result<()> {
        if !self.is_like_a_mount
            && let Some(target) =
                links::target_to_copy(path, roots).map_err(Error::io("copy", path))?
        {
            return self.walk_from(&target, suffix, &[roots, &[&target]].concat(), visit);
        }
        for name in self.visit_one(path, suffix, visit).map_err(Error::io("copy", path))? {
            self.walk_from(&path.join(&name), &format!("{suffix}/{name}"), roots, visit)?;
        }
        Ok(())
    }

    /// Gives the names within `path`.
    fn visit_one(&self, path: &Path, suffix: &str, visit: Visit) -> io::Result<Vec<String>> {
        let metadata = path.symlink_metadata()?;
        let kind = metadata.file_type();
        let mode = if kind.is_file() && self.is_like_a_mount {
            self.mode.unwrap_or(mode_of(&metadata) & 0o777)
        } else if kind.is_file() {
            self.mode.unwrap_or(self.open_to_all(mode_of(&metadata)))
        } else if kind.is_dir() {
            self.open_to_all(0o755)
        } else if kind.is_symlink() {
            0o777
        } else if self.is_like_a_mount && !suffix.is_empty() {
            return Ok(Vec::new());
        } else {
            return Err(io::Error::other("it is not a file, a directory or a link"));
        };
        visit(Entry { suffix, mode, content: Content::Path(path, kind) })?;
        let mut names = Vec::new();
        if kind.is_dir() {
            for child in fs::read_dir(path)? {
                let name = child?.file_name().into_string();
                names
                    .push(name.map_err(|name| io::Error::other(format!("{name:?} is not UTF-8")))?);
            }
            names.sort();
        }
        Ok(names)
    }

    /// The user and group that the copy of a file belongs to.
    #[cfg_attr(not(unix), expect(unused_variables))]
    fn owner(&self, path: &Path) -> io::Result<(u32, u32)> {
        #[cfg(unix)]
        if self.is_like_a_mount {
            use std::os::unix::fs::MetadataExt;
            // A backend without privileges has no larger ids to give.
            let or_root = |id| u16::try_from(id).map_or(0, u32::from);
            return path.symlink_metadata().map(|it| (or_root(it.uid()), or_root(it.gid())));
        }
        Ok((0, 0))
    }

    fn open_to_all(&self, mode: u32) -> u32 {
        let execute = if mode & 0o100 == 0 { 0 } else { 0o111 };
        mode & 0o777 | 0o444 | execute | if self.writable { 0o222 } else { 0 }
    }
}

/// Bytes may be a secret, so only their count shows.
impl Debug for Files {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Path(path) => write!(formatter, "Files({path:?})"),
            Source::Bytes(bytes) => write!(formatter, "Files({} bytes)", bytes.len()),
        }
    }
}
