//! The checks of copies, mounts, volumes and tmpfs, and of how they lie within each other.

use std::collections::HashSet;

use rightsize_backends::EngineOption;

use super::validate::{check_size, conflict, keep_last, normalise_target};
use super::{FileCopy, Storage, VolumeContent, guest_path, is_in_the_kernel, is_within};
use crate::{Error, Result};

const MADE_AT_START: [&str; 3] = ["/etc/hostname", "/etc/hosts", "/etc/resolv.conf"];

impl Storage {
    pub(super) fn normalise(&mut self) -> Result<()> {
        for FileCopy { guest_path, files } in &mut self.copies {
            files.check(guest_path)?;
            normalise_target(guest_path)?;
        }
        for tmpfs in &mut self.tmpfs {
            tmpfs.size_mb.map(check_size).transpose()?;
            normalise_target(&mut tmpfs.guest_path)?;
        }
        self.mounts.iter_mut().try_for_each(|mount| normalise_target(&mut mount.guest_path))?;
        keep_last(&mut self.copies, |copy| copy.guest_path.clone());
        keep_last(&mut self.mounts, |mount| mount.guest_path.clone());
        keep_last(&mut self.tmpfs, |tmpfs| tmpfs.guest_path.clone());
        for mount in &mut self.mounts {
            let path = &mount.host_path;
            let canonical = path.canonicalize().map_err(Error::io("mount", path))?;
            if canonical.to_str().is_none() {
                return Err(Error::invalid(format!("{canonical:?} is not UTF-8"), "rename it"));
            }
            mount.host_path = canonical;
        }
        self.normalise_volumes()?;
        self.copies.iter().try_for_each(|copy| self.check_nesting(copy))
    }

    fn normalise_volumes(&mut self) -> Result<()> {
        for volume in &mut self.volumes {
            normalise_target(&mut volume.guest_path)?;
            if let VolumeContent::Copy(source) = &volume.content {
                source.read_dir().map_err(Error::io("make a volume from", source))?;
            }
        }
        self.anonymous_volumes.iter_mut().try_for_each(normalise_target)?;
        keep_last(&mut self.volumes, |volume| volume.guest_path.clone());
        keep_last(&mut self.anonymous_volumes, String::clone);
        let mut taken: HashSet<_> = self.other_than_volumes().collect();
        if let Some(path) = self.volume_paths().find(|path| !taken.insert(path)) {
            return Err(volume_conflict(path));
        }
        let is_hidden = |path: &&String| self.mount_points().any(|outer| is_within(path, outer));
        self.anonymous_volumes.iter().find(is_hidden).map_or(Ok(()), |path| {
            let problem = format!("the anonymous volume at `{path}` would be hidden by a mount");
            Err(Error::invalid(problem, "mount a `Volume` there"))
        })
    }

    /// A writable file there is mounted from a private copy, since copying it in would change the volume.
    pub(crate) fn is_in_a_volume(&self, path: &str) -> bool {
        self.volumes.iter().any(|volume| is_within(path, &volume.guest_path))
    }

    /// Where a shared or an anonymous volume is mounted.
    fn volume_paths(&self) -> impl Iterator<Item = &String> {
        self.volumes.iter().map(|it| &it.guest_path).chain(&self.anonymous_volumes)
    }

    /// Where something is mounted that is no volume.
    fn other_than_volumes(&self) -> impl Iterator<Item = &String> {
        let mounts = self.mounts.iter().map(|it| &it.guest_path);
        let copies = self.copies.iter().filter(|it| !it.files.writable).map(|it| &it.guest_path);
        mounts.chain(copies).chain(self.tmpfs.iter().map(|it| &it.guest_path))
    }

    pub(super) fn check_volume(&self, option: &EngineOption) -> Result<()> {
        let EngineOption::Volume(_, path) = option else { return Ok(()) };
        let path = guest_path(path)?;
        if self.other_than_volumes().chain(self.volume_paths()).any(|it| *it == path) {
            return Err(volume_conflict(&path));
        }
        Ok(())
    }

    fn check_nesting(&self, FileCopy { guest_path: path, files }: &FileCopy) -> Result<()> {
        let is_read_only_around =
            |outer: &FileCopy| !outer.files.writable && is_within(path, &outer.guest_path);
        let (problem, hint) = if self.mounts.iter().any(|it| is_within(path, &it.guest_path)) {
            ("would land in a mount of this machine", "put the file there yourself")
        } else if files.writable && self.tmpfs.iter().any(|it| is_within(path, &it.guest_path)) {
            ("would be hidden by a tmpfs", "copy it after the start, with `copy_to`")
        } else if files.writable && files.is_directory() && self.is_in_a_volume(path) {
            ("would change a volume that others share", "mount a `Volume::from_directory` there")
        } else if files.writable && (is_in_the_kernel(path) || MADE_AT_START.contains(&&**path)) {
            ("would be replaced when the container starts", "write it after the start, with `exec`")
        } else if files.writable && self.copies.iter().any(is_read_only_around) {
            ("is writable, within a read-only copy", "make both writable")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the copy at `{path}` {problem}"), hint))
    }
}

fn volume_conflict(path: &str) -> Error {
    conflict(&format!("`{path}` has a volume, and also a mount, copy or tmpfs"))
}
