//! The volumes that containers share. Each is a directory, with its files under [`VOLUME_ROOT`].

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::{Store, file_name};
use crate::drivers::native::context::Context;
use crate::drivers::native::helper::{self, Task};
use crate::drivers::native::tree::{Dialect, Slice};
use crate::{Result, VOLUME_ROOT, host};

impl Store {
    /// The directory that containers mount.
    pub(crate) fn volume_files(&self, name: &str) -> Result<PathBuf> {
        Ok(self.volume(name)?.join(VOLUME_ROOT.trim_start_matches('/')))
    }

    pub(crate) fn ensure_volume(&self, name: &str, content: Option<File>) -> Result<()> {
        let files = self.volume_files(name)?;
        match content {
            _ if files.exists() => Ok(()),
            Some(content) => self.fill_volume(name, Slice::whole(content)?),
            // The mode of a new volume on Docker, whatever this process's umask is.
            None => fs::create_dir_all(&files)
                .and_then(|()| fs::set_permissions(&files, PermissionsExt::from_mode(0o755)))
                .cannot("create the volume's directory"),
        }
    }

    pub(crate) fn remove_volume(&self, name: &str) -> Result<bool> {
        let directory = self.volume(name)?;
        if !directory.exists() {
            return Ok(false);
        }
        // Only files of other owners need a helper.
        host::delete_tree(&directory).or_else(|_| self.delete(&directory).map(drop)).map(|()| true)
    }

    fn fill_volume(&self, name: &str, content: Slice) -> Result<()> {
        let (lease, staged) = (self.lease()?, self.staging());
        let task = Task::unpack(&staged, &content, Dialect::Files);
        helper::run::<()>(&self.ids, &task, &[content.file.as_fd(), lease.0.as_fd()])
            .and_then(|()| fs::rename(&staged, self.volume(name)?).cannot("store the volume"))
            .inspect_err(|_| _ = self.delete(&staged))
    }

    fn volume(&self, name: &str) -> Result<PathBuf> {
        Ok(self.root.join("volumes").join(file_name(name)?))
    }
}
