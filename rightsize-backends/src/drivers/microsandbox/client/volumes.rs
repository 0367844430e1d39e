//! A volume is a directory of this machine, which msb shares with each guest that mounts it.

use std::fs;
use std::path::Path;

use tar::Archive;

use crate::drivers::microsandbox::msb::Home;
use crate::host::supervised::context::Context;
use crate::{Result, VolumeSpec, host};

pub(super) fn create(home: &Home, VolumeSpec { name, content, .. }: VolumeSpec) -> Result<()> {
    let files = home.volume_files(&name)?;
    match content {
        Some(content) if !files.exists() => Archive::new(content).unpack(home.volume(&name)?),
        _ => fs::create_dir_all(files),
    }
    .cannot("create the volume's directory")
}

pub(super) fn remove(directory: &Path) -> Result<bool> {
    let existed = directory.exists();
    host::delete_tree(directory).map(|()| existed).cannot("delete the volume's directory")
}
