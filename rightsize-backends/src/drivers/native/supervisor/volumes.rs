//! Volumes as mounts. All of this runs on a thread that has entered the root.
//!
//! Creating files is faster outside the overlay, but only the overlay skips syncs. So an image's
//! volume is mounted where the workload does not sync, and is a plain directory of the root elsewhere.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::mount::{UnmountFlags, unmount};

use super::mounts::bind;
use super::rootfs::on_host;
use super::{Plan, movable};
use crate::drivers::native::context::Context;
use crate::drivers::native::tree::{self, Dialect};
use crate::{Result, host};

pub(super) struct Volume {
    pub(super) host_path: PathBuf,
    pub(super) guest_path: PathBuf,
}

/// Mounts those that are empty. The others would have to be copied.
pub(super) fn mount_unsynced(plan: &Plan) -> Result<Vec<Volume>> {
    if !plan.spec.unsynced_volumes {
        return Ok(Vec::new());
    }
    let resolve = |path: &String| Path::new("/").join(path).canonicalize();
    let guest_paths: io::Result<BTreeSet<_>> =
        plan.image.config.volumes.keys().map(resolve).collect();
    let mut volumes = Vec::new();
    for guest_path in guest_paths? {
        if fs::read_dir(&guest_path)?.next().is_none() {
            let host_path = plan.directory.join(format!("volume-{}", volumes.len()));
            let volume = Volume { host_path, guest_path };
            volume.mount().cannot(format_args!("mount `{}`", volume.guest_path.display()))?;
            volumes.push(volume);
        }
    }
    Ok(volumes)
}

/// Gives each shared volume that is empty what the image has in its place, as Docker does.
pub(super) fn fill_shared(plan: &Plan) -> Result<()> {
    for (mount, host_path) in plan.spec.volumes.iter().zip(&plan.volumes) {
        if mount.takes_image_files
            && let Ok(guest_path) = Path::new(&mount.guest_path).canonicalize()
        {
            let filled = Volume { host_path: host_path.clone(), guest_path }.fill_if_empty(plan);
            filled.cannot(format_args!("fill the volume at `{}`", mount.guest_path))?;
        }
    }
    Ok(())
}

impl Volume {
    fn fill_if_empty(&self, plan: &Plan) -> Result<()> {
        let _alone = host::Lock::acquire(&on_host(&self.host_path).with_file_name("lock"))?;
        if fs::read_dir(on_host(&self.host_path))?.next().is_some() {
            return Ok(());
        }
        let files = movable::pack(&self.guest_path, plan, Dialect::Files)?;
        bind(&self.host_path, &self.guest_path)?;
        tree::unpack(files, Dialect::Files)?;
        Ok(unmount(&self.guest_path, UnmountFlags::DETACH).map_err(io::Error::from)?)
    }

    fn mount(&self) -> io::Result<()> {
        let (directory, covered) = (on_host(&self.host_path), self.guest_path.metadata()?);
        fs::create_dir(directory)?;
        chown(directory, Some(covered.uid()), Some(covered.gid()))?;
        fs::set_permissions(directory, covered.permissions())?;
        // This copies its parents into the container's layer, where a capture needs their owners.
        fs::set_permissions(&self.guest_path, covered.permissions())?;
        bind(&self.host_path, &self.guest_path)
    }
}
