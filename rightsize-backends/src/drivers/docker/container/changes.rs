//! How a container differs from its image. The engine lists the paths, but not those in volumes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::pin::pin;

use bollard::models::ChangeType;
use bollard::query_parameters::DownloadFromContainerOptionsBuilder;
use futures_util::TryStreamExt;

use crate::drivers::docker::Docker;
use crate::oci::file_archive::Packer;
use crate::{Changes, Result, host};

/// Enough of an archive to hold its first header, with a long name and attributes.
const HEAD: usize = 16 << 10;

const MODIFIED: ChangeType = ChangeType::_0;
const ADDED: ChangeType = ChangeType::_1;
const DELETED: ChangeType = ChangeType::_2;

/// A directory comes before what is in it.
type Paths = BTreeMap<String, ChangeType>;

impl Docker {
    pub(crate) async fn pack_changes(&self, name: &str) -> Result<Changes> {
        let listed = self.api.container_changes(name).await?.unwrap_or_default();
        self.pack_with_volumes(name, listed.into_iter().map(|it| (it.path, it.kind)).collect())
            .await
    }

    /// To list any other change, the engine walks the whole image.
    pub(crate) async fn pack_volumes(&self, name: &str) -> Result<Changes> {
        self.pack_with_volumes(name, Paths::new()).await
    }

    async fn pack_with_volumes(&self, name: &str, mut paths: Paths) -> Result<Changes> {
        let mounts = self.transport.container(name).await?.mounts;
        let volumes = mounts.into_iter().filter(|mount| mount.name.is_some());
        paths.extend(volumes.map(|volume| (volume.destination, ADDED)));

        let (mut parts, mut deleted) = (Vec::new(), Vec::new());
        for (path, &kind) in &paths {
            let is_added =
                |parent: &Path| parent.to_str().and_then(|it| paths.get(it)) == Some(&ADDED);
            if Path::new(path).ancestors().skip(1).any(is_added) {
                continue;
            }
            match kind {
                ADDED => parts.push((self.download(name, path).await?, path.clone())),
                MODIFIED => parts.push((self.download_entry(name, path).await?, path.clone())),
                DELETED => deleted.push(path.clone()),
            }
        }
        let archive = host::blocking(move || {
            let mut packer = Packer::new()?;
            parts.into_iter().try_for_each(|(part, path)| packer.copied(&path, part, &[]))?;
            packer.finish()
        });
        Ok(Changes::new(archive.await?, deleted))
    }

    /// A file, or a directory without its content. Only an archive tells who owns that.
    async fn download_entry(&self, name: &str, path: &str) -> Result<File> {
        let head = self.download_head(name, path).await?;
        let first = tar::Archive::new(&head[..]).entries()?.next().transpose()?.map(|entry| {
            (entry.header().entry_type().is_dir(), entry.raw_file_position() as usize)
        });
        let Some((true, length)) = first else { return self.download(name, path).await };
        let mut entry = host::scratch_file()?;
        entry.write_all(&head[..length])?;
        entry.rewind()?;
        Ok(entry)
    }

    async fn download_head(&self, name: &str, path: &str) -> Result<Vec<u8>> {
        let options = DownloadFromContainerOptionsBuilder::new().path(path).build();
        let mut body = pin!(self.api.download_from_container(name, Some(options)));
        let mut head = Vec::new();
        while head.len() < HEAD
            && let Some(bytes) = body.try_next().await?
        {
            head.extend(bytes);
        }
        Ok(head)
    }
}
