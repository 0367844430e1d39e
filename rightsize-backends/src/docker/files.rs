use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;

use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, Mount, MountType};
use bollard::query_parameters::{
    ContainerArchiveInfoOptionsBuilder, DownloadFromContainerOptionsBuilder,
    UploadToContainerOptionsBuilder,
};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio_util::io::ReaderStream;

use super::Docker;
use super::errors::found;
use crate::file_archive::Packer;
use crate::{ContainerSpec, Result, host};

const BUFFER: usize = 1 << 20;

/// How start-time copies get in. Only a mount stops root from writing.
#[derive(Default)]
pub(super) struct CopyPlan {
    pub(super) mounts: Vec<Mount>,
    /// Links that go into the image's own directories, since a link cannot be mounted.
    pub(super) links: Option<File>,
}

impl Docker {
    pub(super) async fn plan_copies(&self, spec: &ContainerSpec) -> Result<CopyPlan> {
        // A mounted directory would hide the image's, so first look at what the image has.
        let has_trees = spec.copies.iter().any(|copy| copy.staged.is_dir());
        if has_trees {
            let bare = ContainerCreateBody {
                image: Some(spec.image.clone()),
                labels: Some(spec.labels.clone().into_iter().collect()),
                cmd: Some(vec!["never-run".to_owned()]),
                ..Default::default()
            };
            self.create_named(&spec.name, bare).await?;
        }
        let (mut plan, mut links) = (CopyPlan::default(), None);
        let mut pending: Vec<(PathBuf, String)> =
            spec.copies.iter().map(|copy| (copy.staged.clone(), copy.guest_path.clone())).collect();
        while let Some((staged, guest_path)) = pending.pop() {
            let metadata = staged.symlink_metadata()?;
            if metadata.is_symlink() {
                let mut packer = links.take().map_or_else(Packer::new, Ok)?;
                packer.entry(&guest_path, 0o777, &staged)?;
                links = Some(packer);
            } else if metadata.is_dir() && self.exists(&spec.name, &guest_path).await? {
                for child in fs::read_dir(&staged)? {
                    let name = child?.file_name();
                    pending.push((staged.join(&name), format!("{guest_path}/{}", name.display())));
                }
            } else {
                plan.mounts.push(bind(&staged, &guest_path, true));
            }
        }
        if has_trees {
            self.remove_container(&spec.name).await?;
        }
        plan.links = links.map(Packer::finish).transpose()?;
        Ok(plan)
    }

    async fn exists(&self, name: &str, guest_path: &str) -> Result<bool> {
        let options = ContainerArchiveInfoOptionsBuilder::new().path(guest_path).build();
        Ok(found(self.api.get_container_archive_info(name, Some(options)).await)?.is_some())
    }

    pub(super) async fn upload(&self, name: &str, archive: File) -> Result<()> {
        let options = UploadToContainerOptionsBuilder::new()
            .path("/")
            .no_overwrite_dir_non_dir("true")
            .build();
        let body = bollard::body_try_stream(read(archive));
        Ok(self.api.upload_to_container(name, Some(options), body).await?)
    }

    pub(super) async fn download(&self, name: &str, guest_path: &str) -> Result<File> {
        let options = DownloadFromContainerOptionsBuilder::new().path(guest_path).build();
        receive(self.api.download_from_container(name, Some(options))).await
    }
}

pub(super) fn bind(host_path: &Path, guest_path: &str, read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(host_path.display().to_string()),
        target: Some(guest_path.to_owned()),
        read_only: Some(read_only),
        ..Default::default()
    }
}

pub(super) fn read(file: File) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
    ReaderStream::with_capacity(tokio::fs::File::from_std(file), BUFFER)
}

pub(super) async fn receive(body: impl Stream<Item = Result<Bytes, Error>>) -> Result<File> {
    let mut file = BufWriter::with_capacity(BUFFER, tokio::fs::File::from(host::scratch_file()?));
    let mut body = pin!(body);
    while let Some(bytes) = body.try_next().await? {
        file.write_all(&bytes).await?;
    }
    file.flush().await?;
    file.rewind().await?;
    Ok(file.into_inner().into_std().await)
}
