//! Archives into and out of the guest, file by file, so that the image needs no `tar`.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use tar::{Archive, Builder, EntryType, Header};

use crate::drivers::microsandbox::agent::{Agent, Attributes, Entry, Kind};
use crate::host::supervised::context::Context;
use crate::{Failure, FailureKind, Result};

const BUFFER: usize = 1 << 18;
const SET_ID: u32 = 0o6000;

/// Unpacks the wanted paths at `/`.
pub(super) fn unpack(
    guest: &mut Agent,
    archive: File,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut directories = HashSet::from([String::new()]);
    for entry in Archive::new(BufReader::with_capacity(BUFFER, archive)).entries()? {
        let entry = entry?;
        let path = in_guest(&entry.path()?)?;
        if is_wanted(&path) {
            place(guest, &path, entry, &mut directories).cannot(format_args!("write `{path}`"))?;
        }
    }
    Ok(())
}

/// `directories` are those that are known to exist.
fn place(
    guest: &mut Agent,
    path: &str,
    entry: tar::Entry<'_, impl Read>,
    directories: &mut HashSet<String>,
) -> io::Result<()> {
    let header = entry.header();
    let (kind, mode) = (header.entry_type(), header.mode()? & 0o7777);
    let mut attributes = Attributes {
        mode: (kind != EntryType::Symlink).then_some(mode),
        uid: header.uid()?.try_into().ok(),
        gid: header.gid()?.try_into().ok(),
        mtime: header.mtime()?.try_into().ok(),
    };
    if kind == EntryType::Directory {
        guest.create_dir_all(path, None)?;
        directories.insert(path.to_owned());
    } else {
        let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        if directories.insert(parent.to_owned()) {
            guest.create_dir_all(parent, None)?;
        }
        // A running program cannot be written to, and a link must not be written through.
        let _ = guest.remove_file(path);
        match (kind, entry.link_name()?) {
            (EntryType::Symlink, Some(target)) => guest.symlink(&target.to_string_lossy(), path)?,
            // The agent makes no hard links.
            (EntryType::Link, Some(target)) => guest.copy(&in_guest(&target)?, path)?,
            (EntryType::Regular, _) => guest.write(path, entry)?,
            _ => return Ok(()),
        }
    }
    match guest.set(path, kind != EntryType::Symlink, attributes) {
        // A folder that is shared with this machine has nowhere to keep a link's owner.
        Err(error) if kind == EntryType::Symlink && error.raw_os_error() == Some(libc::ELOOP) => {}
        set => set?,
    }
    if kind == EntryType::Regular && mode & SET_ID != 0 {
        (attributes.uid, attributes.gid) = (None, None);
        guest.set(path, true, attributes)?;
    }
    Ok(())
}

fn in_guest(path: &Path) -> io::Result<String> {
    let not_text = || io::Error::other(format!("`{}` is not UTF-8", path.display()));
    Ok(format!("/{}", path.to_str().ok_or_else(not_text)?.trim_matches('/')))
}

/// Packs `path` under its last component, without sockets, pipes and devices.
pub(super) fn pack(guest: &mut Agent, path: &str, to: File) -> Result<()> {
    let root = guest.symlink_metadata(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            Failure::new(FailureKind::NotFound, format!("there is no `{path}`"))
        }
        _ => Failure::other(format!("cannot read `{path}`: {error}")),
    })?;
    let parent = path.rfind('/').map_or("", |slash| &path[..=slash]);
    let mut archive = Builder::new(BufWriter::with_capacity(BUFFER, to));
    let mut pending = vec![root];
    while let Some(entry) = pending.pop() {
        let name = entry.path.strip_prefix(parent).unwrap_or(&entry.path);
        match add(guest, &mut archive, name, &entry) {
            Ok(children) => pending.extend(children),
            // The workload has deleted it meanwhile.
            Err(error) if error.kind() == ErrorKind::NotFound && entry.path != path => {}
            Err(error) => return Err(error).cannot(format_args!("read `{}`", entry.path)),
        }
    }
    Ok(archive.into_inner()?.flush()?)
}

/// Gives the entries of a directory.
fn add(
    guest: &mut Agent,
    archive: &mut Builder<impl Write>,
    name: &str,
    entry: &Entry,
) -> io::Result<Vec<Entry>> {
    let mut header = Header::new_gnu();
    header.set_mode(entry.mode & 0o7777);
    header.set_uid(entry.uid.into());
    header.set_gid(entry.gid.into());
    header.set_mtime(entry.mtime.and_then(|mtime| mtime.try_into().ok()).unwrap_or(0));
    header.set_size(if entry.kind == Kind::File { entry.size } else { 0 });
    match entry.kind {
        Kind::Dir => {
            header.set_entry_type(EntryType::Directory);
            archive.append_data(&mut header, name, io::empty())?;
            return guest.read_dir(&entry.path);
        }
        Kind::Symlink => {
            header.set_entry_type(EntryType::Symlink);
            archive.append_link(&mut header, name, guest.read_link(&entry.path)?)?;
        }
        Kind::File if entry.size == 0 => archive.append_data(&mut header, name, io::empty())?,
        // A file that changes meanwhile must still fill its header's size exactly.
        Kind::File => guest.read(&entry.path, |file| {
            archive.append_data(&mut header, name, file.chain(io::repeat(0)).take(entry.size))
        })?,
        Kind::Other => {}
    }
    Ok(Vec::new())
}
