//! The settings that lay something over the image's files.

use std::path::Path;

use super::ContainerBuilder;
use crate::spec::{FileCopy, Mount, Tmpfs, VolumeMount};
use crate::{Files, Volume};

/// # Files
///
/// Missing parents are created. [`Files`] says how a copy is made.
///
/// On microsandbox, a read-only copy, a mount or a tmpfs cannot have `:`, `,` or `;` in a path, on
/// either side, and a file cannot be mounted within a read-only folder.
impl<M> ContainerBuilder<M> {
    /// Copies a file or directory in before the first instruction, read-only.
    pub fn with_copy_file(self, path: impl AsRef<Path>, guest_path: impl AsRef<str>) -> Self {
        self.with_copy(Files::from_path(path), guest_path)
    }

    /// Puts a read-only file with this content in place before the first instruction.
    pub fn with_copy_content(
        self,
        content: impl Into<Vec<u8>>,
        guest_path: impl AsRef<str>,
    ) -> Self {
        self.with_copy(Files::from_bytes(content), guest_path)
    }

    /// Copies [`Files`] in before the first instruction, for a mode or a writable copy.
    ///
    /// - A read-only copy may hold other copies, mounts and tmpfs. No copy may lie within a mount.
    /// - A writable copy may not lie in `/dev`, `/proc` or `/sys`, or be one of the hosts and
    ///   resolver files, which each start makes anew.
    /// - On microsandbox, a read-only copy of a directory costs a second boot. Only a writable copy
    ///   can replace `/etc/hosts`, `/etc/hostname`, `/etc/resolv.conf` or `/etc/profile`, which msb
    ///   writes at boot.
    /// - On Kubernetes, copies are mounted from a volume. So a writable one can be changed but not
    ///   renamed or removed, and a link cannot be copied straight into a directory that the image
    ///   has. A copied directory costs a short extra pod that looks into the image first.
    #[doc(alias = "with_copy_to", alias = "with_copy_file_to_container")]
    pub fn with_copy(mut self, files: Files, guest_path: impl AsRef<str>) -> Self {
        let guest_path = guest_path.as_ref().to_owned();
        self.request.spec.storage.copies.push(FileCopy { guest_path, files });
        self
    }

    /// Mounts a file or directory of this machine, read-write and live.
    pub fn with_mount(self, path: impl AsRef<Path>, guest_path: impl AsRef<str>) -> Self {
        self.mount(path.as_ref(), guest_path.as_ref(), false)
    }

    /// Like [`with_mount`](Self::with_mount), but the container cannot write there.
    pub fn with_read_only_mount(self, path: impl AsRef<Path>, guest_path: impl AsRef<str>) -> Self {
        self.mount(path.as_ref(), guest_path.as_ref(), true)
    }

    /// Mounts a volume that other containers may have too.
    pub fn with_shared_volume(self, volume: &Volume, guest_path: impl AsRef<str>) -> Self {
        self.mount_volume(volume, guest_path.as_ref(), false)
    }

    /// Like [`with_shared_volume`](Self::with_shared_volume), but this container cannot write to it.
    pub fn with_read_only_volume(self, volume: &Volume, guest_path: impl AsRef<str>) -> Self {
        self.mount_volume(volume, guest_path.as_ref(), true)
    }

    /// Gives it a volume of its own, as `VOLUME` in its Dockerfile would: a directory that is always
    /// there and writable, and starts with the image's files.
    pub fn with_anonymous_volume(mut self, guest_path: impl AsRef<str>) -> Self {
        self.request.spec.storage.anonymous_volumes.push(guest_path.as_ref().to_owned());
        self
    }

    /// Promises that the workload does not sync the files in its image's volumes, like a database
    /// with `fsync=off`. The native backend then makes each empty volume a mount, where creating
    /// files is faster and a sync slower. Other backends ignore it.
    ///
    /// The Postgres module makes this promise unless your settings may turn syncing on.
    pub fn with_unsynced_volumes(mut self) -> Self {
        self.request.spec.storage.unsynced_volumes = true;
        self
    }

    /// Keeps a directory in memory. It is empty at each start.
    pub fn with_tmpfs(mut self, guest_path: impl AsRef<str>) -> Self {
        let guest_path = guest_path.as_ref().to_owned();
        self.request.spec.storage.tmpfs.push(Tmpfs { guest_path, size_mb: None });
        self
    }

    /// Like [`with_tmpfs`](Self::with_tmpfs), with a capacity.
    pub fn with_tmpfs_mb(mut self, guest_path: impl AsRef<str>, megabytes: u64) -> Self {
        let guest_path = guest_path.as_ref().to_owned();
        self.request.spec.storage.tmpfs.push(Tmpfs { guest_path, size_mb: Some(megabytes) });
        self
    }

    fn mount(mut self, path: &Path, guest_path: &str, is_read_only: bool) -> Self {
        let (host_path, guest_path) = (path.to_owned(), guest_path.to_owned());
        self.request.spec.storage.mounts.push(Mount { host_path, guest_path, is_read_only });
        self
    }

    fn mount_volume(mut self, volume: &Volume, guest_path: &str, is_read_only: bool) -> Self {
        self.request.spec.storage.volumes.push(VolumeMount {
            name: volume.name().to_owned(),
            content: volume.content.clone(),
            guest_path: guest_path.to_owned(),
            is_read_only,
        });
        self.request.volumes.push(volume.clone());
        self
    }
}
