//! Copies and captures.

use std::env;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use rustix::thread::UnshareFlags;

use super::Supervisor;
use super::rootfs::on_host;
use crate::drivers::native::context::Context;
use crate::drivers::native::sys;
use crate::drivers::native::tree::{self, Dialect, Packer, Slice};
use crate::{Failure, FailureKind, Result, State};

impl Supervisor {
    pub(super) fn copy_in(&self, archive: File) -> Result<()> {
        self.see_as_guest()?;
        tree::unpack(Slice::whole(archive)?, Dialect::Files)
    }

    pub(super) fn copy_out(&self, path: &Path, archive: File) -> Result<()> {
        self.see_as_guest()?;
        path.symlink_metadata().map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                let message = format!("the container has no `{}`", path.display());
                Failure::new(FailureKind::NotFound, message)
            }
            _ => error.into(),
        })?;
        let mut packer = Packer::new(archive, Dialect::Files);
        packer.add(path, Path::new(path.file_name().unwrap_or_default()))?;
        packer.finish()
    }

    /// Packs what the container has changed, its volumes and its start-time copies, as of one moment.
    pub(super) fn capture(&self, layer: File) -> Result<()> {
        let mut now = self.life.lock();
        let is_running = now.run.is_some() && now.status.state == State::Running;
        if is_running {
            now.set_paused(true)?;
        }
        let packed = self.rootfs.visit(|| {
            let mut packer = Packer::new(layer, Dialect::Layer);
            packer.add(on_host(&self.rootfs.changes), Path::new(""))?;
            let volumes = self.volumes.iter().map(|it| (&*it.host_path, &*it.guest_path));
            for (host_path, guest_path) in volumes.chain(self.mounts.copies()) {
                // A layer's paths cannot lead through the links of the layers below.
                let resolved = guest_path.canonicalize().unwrap_or_else(|_| guest_path.to_owned());
                packer.add(on_host(host_path), resolved.strip_prefix("/").unwrap_or(&resolved))?;
            }
            packer.finish()
        });
        if is_running {
            now.set_paused(false)?;
        }
        packed
    }

    /// Gives this thread the files that the workload sees or, if there is none, would see.
    fn see_as_guest(&self) -> Result<()> {
        if self.life.lock().run().is_ok_and(|run| run.init.enter().is_ok()) {
            return Ok(());
        }
        sys::unshare(UnshareFlags::NEWNS).cannot("make a mount namespace")?;
        self.rootfs.enter()?;
        self.mounts.apply()?;
        Ok(env::set_current_dir("/")?)
    }
}
