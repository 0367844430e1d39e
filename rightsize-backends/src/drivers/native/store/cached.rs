//! Layers that are unpacked from files of the cache, and go when those do.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::symlink;

use super::{Lease, Store};
use crate::drivers::native::context::Context;
use crate::drivers::native::machine;
use crate::drivers::native::tree::Slice;
use crate::{Layer, Result, host};

impl Store {
    pub(crate) fn has_cached(&self, layer: &Layer) -> bool {
        self.layer(&id_of(layer)).exists()
    }

    /// Unpacks the layer unless it is there, and gives its id.
    pub(crate) fn ensure_cached(&self, layer: &Layer, lease: &Lease) -> Result<String> {
        let id = id_of(layer);
        let _alone = self.lock(&id, lease)?;
        if self.layer(&id).exists() {
            return Ok(id);
        }
        let path = &layer.archive;
        let archive = File::open(path).cannot(format_args!("open `{}`", path.display()))?;
        for link in self.list("sources") {
            if fs::read_link(&link).is_ok_and(|source| source == *path) {
                // It is of an earlier version.
                let _ = fs::remove_file(link);
            }
        }
        symlink(path, self.root.join("sources").join(&id)).cannot("record a layer")?;
        self.unpack(&id, &Slice::whole(archive)?, lease, || Ok(())).map(|()| id)
    }

    /// Forgets the layers whose archives have gone, and gives the ids of the rest.
    pub(super) fn cached_layers(&self) -> Vec<OsString> {
        let (live, dead): (Vec<_>, Vec<_>) = self.list("sources").partition(|link| link.exists());
        dead.into_iter().for_each(|link| _ = fs::remove_file(link));
        live.iter().filter_map(|link| Some(link.file_name()?.to_owned())).collect()
    }
}

/// Nothing is synced, so a layer is not trusted past the boot in which it was unpacked.
fn id_of(Layer { archive, version }: &Layer) -> String {
    let facts = format!("{} {version} {}", machine::boot_id(), archive.display());
    format!("cached-{}", host::sha256(facts))
}
