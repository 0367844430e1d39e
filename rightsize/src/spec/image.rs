//! Which image a container is to have.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use rightsize_backends::{Platform, PullPolicy, Reference};

use super::Build;
use crate::host::settings;
use crate::{Error, Result};

/// An image: a name such as `redis:7-alpine`, or one made from files of this machine.
///
/// A named image that the backend lacks is pulled.
///
/// ```
/// use rightsize::{Container, Image};
///
/// let cache = Container::builder("redis:7-alpine");
/// let api = Container::builder(Image::from_dockerfile("services/api"));
/// let worker = Container::builder(Image::from_binary("target/debug/worker"));
/// ```
///
/// A name is `[registry[:port]/]repository[:tag][@digest]`, and a digest decides over a tag. An
/// image that is made from files is tagged by its content under `rightsize/`. A rebuild replaces
/// its predecessor, and `rightsize prune` removes the rest.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Image(pub(crate) Source);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Name(String),
    Binary(PathBuf),
    Archive(PathBuf),
    Dockerfile(Box<Build>),
    Checkpoint(CheckpointImage),
    /// This method was called on an image that has no Dockerfile.
    Misused(&'static str),
}

/// What it takes to start a container from a checkpoint's files.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CheckpointImage {
    pub(crate) reference: String,
    /// The backend that captured it, as its record spells that.
    pub(crate) backend: String,
    pub(crate) healthcheck: Vec<String>,
}

/// A container's image, and how it is to be fetched.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct ImageChoice {
    pub(crate) image: Option<Image>,
    pub(crate) platform: Option<String>,
    pub(crate) pull_policy: Option<PullPolicy>,
}

#[derive(Clone)]
pub(crate) struct PullOptions {
    pub(crate) platform: Option<Platform>,
    pub(crate) policy: PullPolicy,
}

impl ImageChoice {
    pub(crate) fn get(&self) -> Result<&Image> {
        let missing = || Error::invalid("the container has no image", "call `with_image`");
        self.image.as_ref().ok_or_else(missing)
    }

    pub(crate) fn pull_options(&self) -> Result<PullOptions> {
        let platform = self.platform.as_deref().map(parse_platform).transpose()?;
        Ok(PullOptions { platform, policy: self.pull_policy.unwrap_or(settings().pull) })
    }
}

impl Image {
    /// An image of one program, as its entrypoint, and the shared libraries that it needs.
    ///
    /// With `env!("CARGO_BIN_EXE_name")` that is the service which cargo has just built. It must be
    /// a Linux ELF program for the backend's architecture. The image has no shell.
    ///
    /// It has `/tmp` and the users `root` and `nobody`, but no CA certificates. From another
    /// system, cross-compile to a `*-linux-musl` target.
    pub fn from_binary(path: impl AsRef<Path>) -> Self {
        Self(Source::Binary(path.as_ref().to_owned()))
    }

    /// The one image in an archive, as `docker save` writes it or in the OCI layout.
    ///
    /// It is loaded under a name of our own, so no image of yours is replaced.
    pub fn from_archive(path: impl AsRef<Path>) -> Self {
        Self(Source::Archive(path.as_ref().to_owned()))
    }

    pub(crate) fn checkpoint(&self) -> Option<&CheckpointImage> {
        if let Source::Checkpoint(checkpoint) = &self.0 { Some(checkpoint) } else { None }
    }

    pub(crate) fn check(&self) -> Result<()> {
        match &self.0 {
            Source::Name(name) => parse_reference(name).map(drop),
            Source::Binary(path) | Source::Archive(path) => {
                path.metadata().map(drop).map_err(Error::io("make an image from", path))
            }
            Source::Dockerfile(build) => build.check(),
            Source::Checkpoint(_) => Ok(()),
            Source::Misused(method) => Err(misused(method)),
        }
    }
}

pub(super) fn parse_platform(platform: &str) -> Result<Platform> {
    platform.parse().map_err(Error::refused)
}

pub(crate) fn parse_reference(name: &str) -> Result<Reference> {
    name.parse().map_err(Error::refused)
}

pub(crate) fn misused(method: &str) -> Error {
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
            Source::Checkpoint(checkpoint) => formatter.write_str(&checkpoint.reference),
        }
    }
}
