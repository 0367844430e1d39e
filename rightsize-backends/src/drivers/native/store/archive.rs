//! Feeds the store from archives, as `docker save` writes them or in the OCI layout.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use tar::{Archive, EntryType};

use super::{Image, Lease, Origin, Store, decompress};
use crate::drivers::native::tree::Slice;
use crate::oci::image_archive;
use crate::{Failure, Reference, Result};

impl Store {
    /// Adds every image of an archive under its tags.
    pub(crate) fn load(&self, archive: File) -> Result<()> {
        let archive = decompress(Slice::whole(archive)?)?;
        let (lease, mut images) = (self.lease()?, Vec::new());
        for (manifest, configuration) in image_archive::images(&archive.file)? {
            let tags = manifest.repo_tags.iter().flatten().map(|tag| tag.parse());
            let names: Vec<Reference> = tags.collect::<Result<_>>()?;
            if !names.is_empty() {
                let image = Image::parse(&configuration, manifest.layers.len(), Origin::Archive)?;
                self.add_layers(&image, &Members::of(&archive)?, &manifest.layers, &lease)?;
                images.extend(names.iter().map(|name| image.clone().named(name)));
            }
        }
        if images.is_empty() {
            return Err(Failure::other("the archive names no image for this platform")
                .with_hint("save it by name, not by id: `docker save -o FILE NAME:TAG`"));
        }
        images.iter().try_for_each(|image| self.tag(image, &lease))
    }

    /// Adds the layers of the one image that the Docker engine has saved, and describes it.
    ///
    /// `None` if the archive lacks a part of it, as those of the containerd store may.
    #[cfg(feature = "docker")]
    pub(crate) fn add_saved(&self, archive: File, lease: &Lease) -> Result<Option<Image>> {
        let saved = image_archive::images(&archive).ok().and_then(|mut images| images.pop());
        let members = Members::of(&Slice::whole(archive)?)?;
        let whole = saved.filter(|(it, _)| it.layers.iter().all(|path| members.get(path).is_ok()));
        let Some((manifest, configuration)) = whole else { return Ok(None) };
        let image = Image::parse(&configuration, manifest.layers.len(), Origin::Engine)?;
        self.add_layers(&image, &members, &manifest.layers, lease).map(|()| Some(image))
    }

    fn add_layers(
        &self,
        image: &Image,
        members: &Members,
        paths: &[String],
        lease: &Lease,
    ) -> Result<()> {
        let mut layers = image.layers.iter().zip(paths);
        layers.try_for_each(|(id, path)| {
            self.ensure_layer(id, image.origin, lease, || members.get(path))
        })
    }
}

/// Where the files of an uncompressed archive lie.
pub(super) struct Members(HashMap<PathBuf, Slice>);

impl Members {
    pub(super) fn of(archive: &Slice) -> Result<Self> {
        let index = || {
            let (mut files, mut links) = (HashMap::new(), Vec::new());
            for entry in Archive::new(archive.clone()).entries_with_seek()? {
                let entry = entry?;
                let path = normalised(&entry.path()?);
                let target = entry.link_name()?.unwrap_or_default();
                match entry.header().entry_type() {
                    // `docker save` links to a layer that it has already written.
                    EntryType::Symlink => {
                        links.push((normalised(&path.join("..").join(target)), path))
                    }
                    EntryType::Link => links.push((normalised(&target), path)),
                    _ => {
                        _ = files
                            .insert(path, archive.part(entry.raw_file_position(), entry.size())?)
                    }
                }
            }
            for (target, path) in links {
                files.extend(files.get(&target).cloned().map(|content| (path, content)));
            }
            io::Result::Ok(Self(files))
        };
        index().map_err(|_| Failure::other("the archive is no tar file, or is cut short"))
    }

    pub(super) fn get(&self, path: &str) -> Result<Slice> {
        let member = self.0.get(&normalised(Path::new(path))).cloned();
        member.ok_or_else(|| Failure::other(format!("the archive has no `{path}`")))
    }
}

fn normalised(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => _ = normal.pop(),
            _ => {}
        }
    }
    normal
}
