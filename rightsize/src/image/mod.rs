//! Getting an image to the backend: by a pull, a build or a load.

mod binary;
mod checkpoint;
mod dockerfile;
mod libraries;
mod local;
pub(crate) mod pull;

use std::path::PathBuf;

use rightsize_backends::{Failure, ImageInfo, Platform, PullPolicy, Reference};

use self::local::LocalImage;
use crate::context::Connection;
use crate::host::{self, runtime};
use crate::spec::{ImageChoice, PullOptions, Source, misused};
use crate::{Image, Result};

/// An image that the backend has.
#[derive(Clone)]
pub(crate) struct ResolvedImage {
    /// What the backend calls it.
    pub(crate) reference: String,
    pub(crate) is_checkpoint: bool,
    pub(crate) pull_policy: PullPolicy,
    pub(crate) platform: Option<Platform>,
    pub(crate) info: ImageInfo,
}

/// Pulls, builds or loads the image, unless the backend has it.
pub(crate) async fn resolve(
    connection: &'static Connection,
    choice: &ImageChoice,
) -> Result<ResolvedImage> {
    let (image, options) = (choice.get()?, choice.pull_options()?);
    let platform = options.platform.clone();
    let pull_policy =
        if let Source::Name(_) = image.0 { options.policy } else { PullPolicy::Missing };
    let (reference, info) =
        runtime::run_cancellable(ensure(connection, image.0.clone(), options)).await?;
    Ok(ResolvedImage {
        reference,
        is_checkpoint: image.checkpoint().is_some(),
        pull_policy,
        platform,
        info,
    })
}

/// What stands for an image in a key: its name as written, or its content. It may read large files.
pub(crate) fn identity(image: &Image) -> Result<String> {
    match &image.0 {
        Source::Name(name) => Ok(name.clone()),
        Source::Binary(path) => Ok(LocalImage::binary(path)?.tag),
        Source::Archive(path) => Ok(LocalImage::archive(path)?.tag),
        Source::Dockerfile(build) => build.identity(),
        Source::Checkpoint(checkpoint) => Ok(checkpoint.reference.clone()),
        Source::Misused(method) => Err(misused(method)),
    }
}

/// Gives the backend's name for the image, and what it says of it.
async fn ensure(
    connection: &'static Connection,
    source: Source,
    options: PullOptions,
) -> Result<(String, ImageInfo)> {
    match source {
        Source::Name(name) => pull::ensure(connection, &name, &options).await,
        Source::Binary(path) => local::ensure(connection, path, LocalImage::binary, &options).await,
        Source::Archive(path) => {
            local::ensure(connection, path, LocalImage::archive, &options).await
        }
        Source::Dockerfile(build) => dockerfile::ensure(connection, *build, options).await,
        Source::Checkpoint(checkpoint) => {
            checkpoint.ensure_present(connection).await?;
            // An engine knows its images' platforms, and refuses a wrong one itself.
            if let Some(platform) = &options.platform
                && !connection.backend.capabilities().engine_options
            {
                let is_own = is_own(connection, platform).await;
                connection
                    .require(is_own, &format!("checkpoints for {platform} (`with_platform`)"))?;
            }
            let mut info = ImageInfo::default();
            info.healthcheck = checkpoint.healthcheck;
            Ok((checkpoint.reference, info))
        }
        Source::Misused(method) => Err(misused(method)),
    }
}

impl PullOptions {
    /// The backend's image of this name, if it has one for the right platform.
    async fn find(
        &self,
        connection: &Connection,
        image: &Reference,
    ) -> Result<Option<ImageInfo>, Failure> {
        let found = match &self.platform {
            Some(platform) => connection.backend.find_image_for(image, platform).await?,
            None => connection.backend.find_image(image).await?,
        };
        let Some(info) = &found else { return Ok(None) };
        let suits = match (&self.platform, &info.platform) {
            (None, _) => !foreign_mark(connection, info).exists(),
            (Some(wanted), Some(platform)) => wanted.accepts(platform),
            (Some(wanted), None) => is_own(connection, wanted).await,
        };
        Ok(found.filter(|_| suits))
    }
}

async fn is_own(connection: &Connection, platform: &Platform) -> bool {
    let own = connection.backend.architecture().await;
    own.is_ok_and(|own| platform.accepts(&Platform::new(&own, None)))
}

/// Exists for an image that we have pulled for another platform. It takes the name's place on the
/// engine, but will not do for a container that names no platform.
fn foreign_mark(connection: &Connection, image: &ImageInfo) -> PathBuf {
    let key = host::json::digest(&(connection.name, connection.backend.endpoint(), &image.id));
    host::cache_dir().join("made").join(format!("{key}.foreign"))
}

/// Held while an image is brought in, so that parallel tests do it once.
fn lock_path(key: &str) -> PathBuf {
    host::cache_dir().join("made").join(format!("{key}.lock"))
}
