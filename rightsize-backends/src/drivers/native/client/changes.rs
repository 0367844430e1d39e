//! How a container differs from its image: its own layer, with the whiteouts told apart.

use std::io::{ErrorKind, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::Native;
use crate::drivers::native::store::Image;
use crate::drivers::native::supervisor::Request;
use crate::drivers::native::tree::{OPAQUE_ENTRY, WHITEOUT};
use crate::host::supervised::calls::missing;
use crate::oci::file_archive::Packer;
use crate::{Changes, Result, host};

impl Native {
    pub(super) async fn pack_changes(&self, container: &str) -> Result<Changes> {
        let (directory, mut layer) = (self.store.container(container)?, host::scratch_file()?);
        self.call::<()>(container, Request::Capture, &[layer.as_fd()]).await?;
        self.with_store(move |store| {
            let image = store.pinned(&directory).ok_or_else(|| missing(&directory))?;
            let layers: Vec<_> = image.layers.iter().map(|id| store.layer(id)).collect();
            let (mut packer, mut deleted) = (Packer::new()?, Vec::new());
            layer.rewind()?;
            packer.renamed(&layer, |path| {
                let Some(hidden) = hidden_by(path) else { return Some(path.to_owned()) };
                // The kernel marks some new directories opaque, though they hide nothing.
                // Those in volumes are whole copies, in which a missing file shows by itself.
                let is_copied = path.ends_with(OPAQUE_ENTRY)
                    && hidden.parent().is_some_and(|parent| is_in_volume(&image, parent));
                if !is_copied && may_be_in(&layers, &hidden) {
                    deleted.push(format!("/{}", hidden.display()));
                }
                None
            })?;
            Ok(Changes::new(packer.finish()?, deleted))
        })
        .await
    }
}

fn is_in_volume(image: &Image, path: &Path) -> bool {
    image.config.volumes.keys().any(|volume| path.starts_with(volume.trim_start_matches('/')))
}

/// The path of the lower layers that this entry hides, if it is a whiteout.
fn hidden_by(entry: &Path) -> Option<PathBuf> {
    match entry.file_name()?.to_string_lossy() {
        name if name == OPAQUE_ENTRY => entry.parent().map(Path::to_owned),
        name => Some(entry.with_file_name(name.strip_prefix(WHITEOUT)?)),
    }
}

/// A layer's directory may be closed to this user.
fn may_be_in(layers: &[PathBuf], path: &Path) -> bool {
    let lacks_it = |layer: &PathBuf| {
        layer.join(path).symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound)
    };
    !layers.iter().all(lacks_it)
}
