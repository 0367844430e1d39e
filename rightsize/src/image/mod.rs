//! Where a container's files come from.

mod binary;
mod dockerfile;
mod libraries;
mod local;
mod progress;
pub(crate) mod pull;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use rightsize_backends::{Failure, ImageInfo, Platform, Reference};

use self::dockerfile::Build;
use crate::connection::Connection;
use crate::{Checkpoint, Error, Result, engine};
pub use rightsize_backends::PullPolicy;

/// An image: a name such as `redis:7-alpine`, or one made from files of this machine.
///
/// A named image that the backend lacks is pulled.
#[derive(Clone, Debug)]
#[must_use]
pub struct Image(Source);

#[derive(Clone, Debug)]
enum Source {
    Name(String),
    Binary(PathBuf),
    Archive(PathBuf),
    Dockerfile(Box<Build>),
    Checkpoint(Box<Checkpoint>),
    /// This method was called on an image that has no Dockerfile.
    Misused(&'static str),
}

/// What a container asks of its image.
#[derive(Clone)]
pub(crate) struct Demand {
    pub(crate) platform: Option<Platform>,
    pub(crate) policy: PullPolicy,
}

/// An image that the backend has.
pub(crate) struct Resolved {
    /// What the backend calls it.
    pub(crate) reference: String,
    /// What the user calls it.
    pub(crate) shown: String,
    pub(crate) restores: bool,
    pub(crate) pull_policy: PullPolicy,
    pub(crate) platform: Option<Platform>,
    pub(crate) info: ImageInfo,
}

impl Image {
    /// An image of one program, as its entrypoint, and the shared libraries that it needs.
    ///
    /// With `env!("CARGO_BIN_EXE_name")` that is the service which cargo has just built. It must be
    /// a Linux ELF program for the backend's architecture. The image has no shell.
    pub fn from_binary(path: impl AsRef<Path>) -> Self {
        Self(Source::Binary(path.as_ref().to_owned()))
    }

    /// The one image in an archive, as `docker save` writes it or in the OCI layout.
    ///
    /// It is loaded under a name of our own, so no image of yours is replaced.
    pub fn from_archive(path: impl AsRef<Path>) -> Self {
        Self(Source::Archive(path.as_ref().to_owned()))
    }

    pub(crate) fn from_checkpoint(checkpoint: &Checkpoint) -> Self {
        Self(Source::Checkpoint(Box::new(checkpoint.clone())))
    }

    pub(crate) fn checkpoint(&self) -> Option<&Checkpoint> {
        if let Source::Checkpoint(checkpoint) = &self.0 { Some(checkpoint) } else { None }
    }

    pub(crate) fn check(&self) -> Result<()> {
        match &self.0 {
            Source::Name(name) => parse(name).map(drop),
            Source::Binary(path) | Source::Archive(path) => {
                path.metadata().map(drop).map_err(Error::io("make an image from", path))
            }
            Source::Dockerfile(build) => build.check(),
            Source::Checkpoint(_) => Ok(()),
            Source::Misused(method) => Err(misused(method)),
        }
    }

    /// What stands for it in a hash: its name as written, or its content. It may read large files.
    pub(crate) fn identity(&self) -> Result<String> {
        match &self.0 {
            Source::Name(name) => Ok(name.clone()),
            Source::Binary(path) => Ok(local::Local::binary(path)?.tag),
            Source::Archive(path) => Ok(local::Local::archive(path)?.tag),
            Source::Dockerfile(build) => build.identity(),
            Source::Checkpoint(checkpoint) => Ok(checkpoint.reference().to_owned()),
            Source::Misused(method) => Err(misused(method)),
        }
    }

    pub(crate) async fn resolve(
        &self,
        connection: &'static Connection,
        demand: Demand,
    ) -> Result<Resolved> {
        let (source, platform) = (self.0.clone(), demand.platform.clone());
        let pull_policy =
            if let Source::Name(_) = source { demand.policy } else { PullPolicy::Missing };
        let (reference, info) = engine::run(async move {
            match source {
                Source::Name(name) => pull::ensure(connection, &name, &demand).await,
                Source::Dockerfile(build) => dockerfile::ensure(connection, *build, demand).await,
                Source::Misused(method) => Err(misused(method)),
                Source::Binary(path) => {
                    local::ensure(connection, path, local::Local::binary, &demand).await
                }
                Source::Archive(path) => {
                    local::ensure(connection, path, local::Local::archive, &demand).await
                }
                Source::Checkpoint(checkpoint) => {
                    checkpoint.ensure_present(connection).await?;
                    let mut info = ImageInfo::default();
                    info.healthcheck = checkpoint.healthcheck().to_vec();
                    Ok((checkpoint.reference().to_owned(), info))
                }
            }
        })
        .await?;
        Ok(Resolved {
            reference,
            shown: self.to_string(),
            restores: self.checkpoint().is_some(),
            pull_policy,
            platform,
            info,
        })
    }
}

impl Demand {
    /// The backend's image of this name, if it has one for the right platform.
    async fn find(
        &self,
        connection: &Connection,
        image: &Reference,
    ) -> Result<Option<ImageInfo>, Failure> {
        let found = connection.backend.find_image(image).await?;
        let (Some(info), Some(wanted)) = (&found, &self.platform) else { return Ok(found) };
        let suits = match &info.platform {
            Some(platform) => wanted.accepts(platform),
            None => wanted.accepts(&Platform::new(&connection.backend.architecture().await?, None)),
        };
        Ok(found.filter(|_| suits))
    }
}

pub(crate) fn parse(name: &str) -> Result<Reference> {
    name.parse().map_err(Error::refused)
}

fn misused(method: &str) -> Error {
    Error::invalid(
        format!("`{method}` is for an image that is built"),
        "begin with `Image::from_dockerfile`",
    )
}

impl<S: AsRef<str>> From<S> for Image {
    fn from(name: S) -> Self {
        Self(Source::Name(name.as_ref().to_owned()))
    }
}

impl Display for Image {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Name(name) => formatter.write_str(name),
            Source::Binary(path) | Source::Archive(path) => path.display().fmt(formatter),
            Source::Dockerfile(build) => build.fmt(formatter),
            Source::Misused(method) => write!(formatter, "an image with a stray `{method}`"),
            Source::Checkpoint(checkpoint) => formatter.write_str(checkpoint.reference()),
        }
    }
}

/// Held while an image is brought in, so that parallel tests do it once.
fn lock_path(key: &str) -> PathBuf {
    rightsize_backends::host::cache_dir().join("made").join(format!("{key}.lock"))
}
