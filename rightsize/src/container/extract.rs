//! Unpacking what a container gave, which may have been made to escape.

use std::fs::{self, File};
use std::io::{self, BufReader, Seek};
use std::path::{Component, Path};

use rightsize_backends::oci::file_archive::mode_of;
use tar::{Archive, EntryType};

use crate::host;

/// Where the archive's root leads, if that is a link.
pub(super) fn link_target(mut archive: &File) -> io::Result<Option<String>> {
    let mut reader = Archive::new(archive);
    let root = reader.entries()?.next().transpose()?;
    let link = root.filter(|root| root.header().entry_type() == EntryType::Symlink);
    let target =
        link.and_then(|link| Some(String::from_utf8_lossy(&link.link_name_bytes()?).into()));
    archive.rewind()?;
    Ok(target)
}

/// Puts the archive's entry `root` at `destination`, merging directories.
///
/// It is unpacked in an empty directory and then moved, so no link that is already at the
/// destination, or that the archive brings, is ever followed.
pub(super) fn extract(archive: File, root: &str, destination: &Path) -> io::Result<()> {
    let destination = destination.canonicalize().unwrap_or_else(|_| destination.to_owned());
    let beside =
        if destination.is_dir() { &destination } else { host::create_parent(&destination)? };
    let scratch = host::unfinished_directory(beside)?;
    for entry in Archive::new(BufReader::with_capacity(1 << 18, archive)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !plain || !path.starts_with(root) {
            let problem = format!("the container gave `{}`, which is outside it", path.display());
            return Err(io::Error::other(problem));
        }
        let kind = entry.header().entry_type();
        if kind.is_fifo() || kind.is_block_special() || kind.is_character_special() {
            continue;
        }
        entry.unpack_in(scratch.path())?;
        // Its content has yet to be written.
        let unpacked = scratch.path().join(path);
        if let Ok(metadata) = unpacked.symlink_metadata()
            && metadata.is_dir()
        {
            host::set_mode(&unpacked, mode_of(&metadata) | 0o700)?;
        }
    }
    merge(&scratch.path().join(root), &destination)
}

fn merge(source: &Path, target: &Path) -> io::Result<()> {
    let is_dir = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.is_dir());
    if !(is_dir(source) && is_dir(target)) {
        return fs::rename(source, target);
    }
    for child in fs::read_dir(source)? {
        let name = child?.file_name();
        merge(&source.join(&name), &target.join(&name))?;
    }
    Ok(())
}
