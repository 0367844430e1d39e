//! Overlayfs cannot rename a directory of a lower layer, and a user namespace may not use its remedy,
//! `redirect_dir`. So the directories that a server can rightly expect to move are made anew on top.
//!
//! All of this runs on a thread that has entered the root.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::Plan;
use super::rootfs::on_host;
use crate::drivers::native::context::Context;
use crate::drivers::native::tree::{self, Dialect, Packer, Slice};
use crate::{Result, host};

/// What a cached layer has in larger directories than this is left where it is.
const SMALL_DIRECTORY: u64 = 1 << 20;

/// Those in volumes, as on Docker, and those that the container from which the top layer comes could move.
pub(super) fn make_directories_movable(plan: &Plan) -> Result<()> {
    let (root, mut directories) = (Path::new("/"), BTreeSet::new());
    for volume in plan.image.config.volumes.keys() {
        directories.extend(subdirectories(&root.join(volume).canonicalize()?)?);
    }
    let is_captured = plan.spec.restores || plan.spec.layer.is_some();
    if let Some((top, below)) = plan.layers.split_last().filter(|_| is_captured) {
        find_new(on_host(top), below, Path::new(""), &mut directories)?;
    }
    if plan.spec.layer.is_some() {
        directories = small_parts(directories)?;
    }
    let is_outermost = |it: &&PathBuf| !it.ancestors().skip(1).any(|up| directories.contains(up));
    for directory in directories.iter().filter(is_outermost) {
        renew(directory, plan).cannot(format_args!("copy `{}`", directory.display()))?;
    }
    Ok(())
}

/// Finds the directories of `layer` that owe nothing to the layers below.
fn find_new(
    layer: &Path,
    below: &[PathBuf],
    parent: &Path,
    found: &mut BTreeSet<PathBuf>,
) -> io::Result<()> {
    for directory in subdirectories(&layer.join(parent))? {
        let path = parent.join(directory.file_name().unwrap_or_default());
        let is_below = below.iter().any(|it| on_host(it).join(&path).symlink_metadata().is_ok());
        if is_below && !tree::is_opaque(&directory) {
            find_new(layer, below, &path, found)?;
        } else {
            found.insert(Path::new("/").join(path));
        }
    }
    Ok(())
}

/// Puts its subdirectories in the place of each large directory, and so on downwards.
fn small_parts(mut directories: BTreeSet<PathBuf>) -> io::Result<BTreeSet<PathBuf>> {
    let mut small = BTreeSet::new();
    while let Some(directory) = directories.pop_first() {
        if room_left(&directory, SMALL_DIRECTORY)? > 0 {
            small.insert(directory);
        } else {
            directories.extend(subdirectories(&directory)?);
        }
    }
    Ok(small)
}

/// Takes the size of a tree's files from `room`, and looks no further once there is none.
fn room_left(directory: &Path, mut room: u64) -> io::Result<u64> {
    let mut entries = fs::read_dir(directory)?;
    while room > 0
        && let Some(entry) = entries.next().transpose()?
    {
        room = match entry.metadata()? {
            metadata if metadata.is_dir() => room_left(&entry.path(), room)?,
            metadata => room.saturating_sub(metadata.len()),
        };
    }
    Ok(room)
}

fn subdirectories(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        found.extend(entry.file_type()?.is_dir().then(|| entry.path()));
    }
    Ok(found)
}

fn renew(directory: &Path, plan: &Plan) -> Result<()> {
    let archive = pack(directory, plan, Dialect::Layer)?;
    host::delete_tree(directory)?;
    tree::unpack(archive, Dialect::Layer)
}

/// An archive that puts a directory of the guest back in its place.
pub(super) fn pack(directory: &Path, plan: &Plan, dialect: Dialect) -> Result<Slice> {
    let scratch = on_host(&plan.directory).join("moving.tar");
    let archive = File::create_new(&scratch)?;
    fs::remove_file(scratch)?;
    let mut packer = Packer::new(archive.try_clone()?, dialect);
    packer.add(directory, directory.strip_prefix("/").unwrap_or(directory))?;
    packer.finish()?;
    Ok(Slice::whole(archive)?)
}
