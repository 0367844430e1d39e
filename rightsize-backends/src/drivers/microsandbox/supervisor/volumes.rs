//! Gives a shared volume that is empty what the image has in its place, as Docker does.

use std::fs;
use std::io::Seek;
use std::path::Path;

use super::{copy, mounts};
use crate::drivers::microsandbox::agent::Agent;
use crate::drivers::microsandbox::msb::Home;
use crate::oci::file_archive::Packer;
use crate::{ContainerSpec, Result, VOLUME_ROOT, host};

/// A volume that is yet to be filled. No other container looks at it meanwhile.
pub(super) struct Empty {
    guest_path: String,
    /// Mounts it under [`VOLUME_ROOT`], where it does not hide the image's files.
    pub(super) flag: String,
    _alone: host::Lock,
}

pub(super) fn find_empty(home: &Home, spec: &ContainerSpec) -> Result<Vec<Empty>> {
    let mut volumes: Vec<_> = spec.volumes.iter().filter(|it| it.takes_image_files).collect();
    // In one order and once each, so that nobody waits for a lock for ever.
    volumes.sort_by_key(|volume| &volume.name);
    volumes.dedup_by_key(|volume| &volume.name);
    let mut empty = Vec::new();
    for volume in volumes {
        let files = home.volume_files(&volume.name)?;
        let _alone = host::Lock::acquire(&files.with_file_name("lock"))?;
        if fs::read_dir(&files)?.next().is_none() {
            let guest_path = volume.guest_path.clone();
            let flag = mounts::share(&files, Path::new(&beside(&guest_path)), false)?;
            empty.push(Empty { guest_path, flag, _alone });
        }
    }
    Ok(empty)
}

impl Empty {
    pub(super) fn fill(self, guest: &mut Agent) -> Result<()> {
        if guest.metadata(&self.guest_path).is_err() {
            return Ok(());
        }
        let (mut files, mut moved) = (host::scratch_file()?, Packer::new()?);
        copy::pack(guest, &self.guest_path, files.try_clone()?)?;
        files.rewind()?;
        moved.copied(&beside(&self.guest_path), files, &[])?;
        copy::unpack(guest, moved.finish()?, |_| true)
    }
}

fn beside(guest_path: &str) -> String {
    format!("{VOLUME_ROOT}{guest_path}")
}
