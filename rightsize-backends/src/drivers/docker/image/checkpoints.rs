//! A checkpoint is an image: a commit of the container, and layers with what a commit omits.

use std::fs::File;
use std::io;

use bollard::models::ContainerConfig;
use bollard::query_parameters::{
    BuildImageOptionsBuilder, CommitContainerOptionsBuilder, TagImageOptionsBuilder,
};
use futures_util::TryStreamExt;

use crate::drivers::docker::Docker;
use crate::drivers::docker::container::files;
use crate::drivers::docker::errors::found;
use crate::oci::file_archive::Packer;
use crate::oci::image_archive;
use crate::{ContainerSpec, Failure, Reference, Result, State, host};

/// Holds a checkpoint's reference, so that its image can be found once it has lost that tag.
pub(crate) const LABEL: &str = "dev.rightsize.checkpoint";

/// References come from files, and must not lead to an image that we did not create.
pub(crate) fn ours(reference: &str) -> Result<&str> {
    match reference.parse::<Reference>() {
        Ok(_) if reference.starts_with("rightsize/checkpoint:") => Ok(reference),
        _ => Err(Failure::other(format!("`{reference}` is not a checkpoint's reference"))),
    }
}

impl Docker {
    pub(crate) async fn capture_image(&self, spec: &ContainerSpec, reference: &str) -> Result<()> {
        // Frozen, so that the root and the volumes are of one moment.
        let running = self.container_state(&spec.name).await? == Some(State::Running);
        if running {
            self.pause(&spec.name).await?;
        }
        let snapshot = self.snapshot(spec, reference).await;
        if running {
            self.api.unpause_container(&spec.name).await?;
        }
        let (commit, omitted) = snapshot?;
        let tagged = self.replacing(reference, self.complete(&commit, omitted, reference)).await;
        if tagged.is_err() {
            let _ = self.untag(&commit, false).await;
        }
        tagged
    }

    pub(crate) async fn import_image(&self, artifact: File, reference: &str) -> Result<()> {
        let tag = ours(reference)?.to_owned();
        let archive = host::blocking(move || image_archive::retag(&artifact, &tag)).await?;
        self.replacing(reference, self.load(archive)).await
    }

    /// Also removes earlier images of this reference, which were in use when they were replaced.
    pub(crate) async fn discard_image(&self, reference: &str) -> Result<()> {
        self.untag(ours(reference)?, true).await?;
        let label = format!("{LABEL}={reference}");
        for image in self.transport.images(&[("dangling", "true"), ("label", &label)]).await? {
            let _ = self.untag(&image.id, false).await;
        }
        Ok(())
    }

    /// Removes the image that loses `reference` to `work`.
    async fn replacing(
        &self,
        reference: &str,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let old = self.image_info(reference).await?;
        work.await?;
        let Some(old) = old else { return Ok(()) };
        self.remove_if_nameless(&old.id).await
    }

    /// Removes the image of a checkpoint that has been replaced or removed.
    pub(crate) async fn remove_if_nameless(&self, id: &str) -> Result<()> {
        let image = found(self.transport.image(id).await)?;
        if image.is_some_and(|image| image.repo_tags.is_empty()) {
            // Refused while restored containers use it; it then goes with the last of them.
            let _ = self.untag(id, false).await;
        }
        Ok(())
    }

    /// The commit's image id, and the archives that add the volumes and start-time copies to it.
    async fn snapshot(&self, spec: &ContainerSpec, reference: &str) -> Result<(String, Vec<File>)> {
        let excluded: Vec<String> = (spec.mounts.iter().map(|mount| mount.guest_path.clone()))
            .chain(spec.volumes.iter().map(|volume| volume.guest_path.clone()))
            .chain(spec.tmpfs.iter().map(|tmpfs| tmpfs.guest_path.clone()))
            .collect();
        let mounts = self.transport.container(&spec.name).await?.mounts;
        let mut parts = Vec::new();
        for path in mounts.into_iter().map(|mount| mount.destination) {
            if !excluded.contains(&path) {
                parts.push((self.download(&spec.name, &path).await?, path));
            }
        }
        let omitted = host::blocking(move || layers(parts, &excluded)).await?;
        let options =
            CommitContainerOptionsBuilder::new().container(&spec.name).pause(false).build();
        let labels = spec.labels.clone().into_iter().chain([(LABEL.into(), reference.into())]);
        let config = ContainerConfig { labels: Some(labels.collect()), ..Default::default() };
        Ok((self.api.commit_container(options, config).await?.id, omitted))
    }

    /// A new container's volumes start as a copy of what its image has at their paths.
    async fn complete(&self, commit: &str, omitted: Vec<File>, reference: &str) -> Result<()> {
        if omitted.is_empty() {
            let (repository, tag) =
                ours(reference)?.split_once(':').expect("`ours` checks the tag");
            let options = TagImageOptionsBuilder::new().repo(repository).tag(tag).build();
            return Ok(self.api.tag_image(commit, Some(options)).await?);
        }
        let mut dockerfile = format!("FROM {commit}\n");
        let context = host::blocking(move || {
            let mut context = Packer::new()?;
            for (index, layer) in omitted.into_iter().enumerate() {
                dockerfile += &format!("ADD {index}.tar /\n");
                context.file(&format!("{index}.tar"), 0o644, layer.metadata()?.len(), layer)?;
            }
            context.file("Dockerfile", 0o644, dockerfile.len() as u64, dockerfile.as_bytes())?;
            context.finish()
        });
        let body = bollard::body_try_stream(files::read(context.await?));
        let options = BuildImageOptionsBuilder::new().t(reference).nocache(true).forcerm(true);
        let events = self.api.build_image(options.build(), None, Some(body));
        Ok(events.try_for_each(async |_| Ok(())).await?)
    }
}

/// The first layer puts an empty file in place of each path, and the second its content. Adding
/// only merges, so what was deleted from a volume would otherwise come back from the image.
fn layers(parts: Vec<(File, String)>, excluded: &[String]) -> io::Result<Vec<File>> {
    if parts.is_empty() {
        return Ok(Vec::new());
    }
    let is_below = |path: &str, parent: &str| path.starts_with(&format!("{parent}/"));
    let (mut cleared, mut filled) = (Packer::new()?, Packer::new()?);
    for (_, path) in &parts {
        if !parts.iter().any(|(_, other)| is_below(path, other)) {
            cleared.file(path, 0o600, 0, io::empty())?;
        }
    }
    for (archive, path) in parts {
        let nested: Vec<&str> =
            excluded.iter().map(String::as_str).filter(|other| is_below(other, &path)).collect();
        filled.copied(&path, archive, &nested)?;
    }
    Ok(vec![cleared.finish()?, filled.finish()?])
}
