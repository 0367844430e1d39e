//! Reclaims space.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::{CONTAINER_IMAGE, Image, Origin, Store};
use crate::{Result, host};

impl Store {
    /// Removes the images that can be fetched or built again and that no container uses. Gives the
    /// bytes freed.
    pub(crate) fn prune(&self) -> Result<u64> {
        let lock = self.collector_lock()?;
        lock.lock()?;
        let used: HashSet<String> = self.pinned_images().map(|image| image.id).collect();
        for image in self.images().filter(|image| !used.contains(&image.id)) {
            let is_replaceable = match image.origin {
                Origin::Engine | Origin::Registry => true,
                Origin::Archive => image.name.starts_with("docker.io/rightsize/"),
                Origin::Checkpoint => false,
            };
            if is_replaceable {
                self.untag(&image.name)?;
            }
        }
        self.sweep(lock)
    }

    /// Deletes the layers that nothing refers to. If the store is busy, that is left for next time.
    pub(crate) fn collect(&self) -> Result<()> {
        let lock = self.collector_lock()?;
        if lock.try_lock().is_ok() { self.sweep(lock).map(drop) } else { Ok(()) }
    }

    fn sweep(&self, lock: File) -> Result<u64> {
        // A record that cannot be read may need any layer.
        let needed = self.needed_layers().ok();
        let is_unneeded = |layer: &PathBuf| {
            needed.as_ref().zip(layer.file_name()).is_some_and(|(needed, id)| !needed.contains(id))
        };
        let unneeded = self.list("layers").filter(is_unneeded);
        // With no lease out, whatever is in `staging` has been abandoned, or is going anyway.
        let mut garbage = Vec::new();
        for path in self.list("staging").chain(unneeded).collect::<Vec<_>>() {
            let aside = self.staging();
            garbage.extend(fs::rename(path, &aside).map(|()| aside));
        }
        // Those are only taken under a lease.
        host::delete_tree(&self.root.join("locks"))?;
        lock.unlock()?;
        garbage.iter().map(|directory| self.delete(directory)).sum()
    }

    fn needed_layers(&self) -> io::Result<HashSet<OsString>> {
        let mut records = Vec::new();
        for image in fs::read_dir(self.root.join("images"))? {
            records
                .extend(Some(image?.path()).filter(|it| it.extension() == Some("json".as_ref())));
        }
        for container in fs::read_dir(self.root.join("containers"))? {
            records.push(container?.path().join(CONTAINER_IMAGE));
        }
        let mut needed = HashSet::from_iter(self.cached_layers());
        for record in records {
            let image: Image = match fs::read(record) {
                // It has been removed since the listing.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                content => serde_json::from_slice(&content?)?,
            };
            needed.extend(image.layers.into_iter().map(OsString::from));
        }
        Ok(needed)
    }

    fn pinned_images(&self) -> impl Iterator<Item = Image> {
        self.list("containers").filter_map(|container| self.pinned(&container))
    }

    fn collector_lock(&self) -> Result<File> {
        Ok(host::lock_file(&self.root.join("lock"))?)
    }
}
