//! Directories that containers share.

use std::fmt::{self, Debug};
use std::path::Path;
use std::sync::Arc;

use rightsize_backends::{ContainerSpec, Failure, VOLUME_ROOT, VolumeSpec};

use crate::cleanup::{Common, Kind, Usage};
use crate::context::Connection;
use crate::host::{self, runtime};
use crate::spec::VolumeContent;
use crate::{Error, Files, Result};

/// A directory that containers share, through
/// [`with_shared_volume`](crate::ContainerBuilder::with_shared_volume).
///
/// It is created when the first of them starts, and removed with its last clone and container.
///
/// ```no_run
/// use rightsize::{Container, Volume};
///
/// # async fn example() -> rightsize::Result<()> {
/// let site = Volume::new();
/// let writer = Container::builder("my-generator").with_shared_volume(&site, "/out").start().await?;
/// let web = Container::builder("nginx:1.27").with_read_only_volume(&site, "/usr/share/nginx/html");
/// # Ok(())
/// # }
/// ```
///
/// A file that one container has copied into it at its start is that container's alone. A container
/// that mounts a `Volume` never starts warm and cannot be reused, and a checkpoint leaves the
/// volume out. [`with_anonymous_volume`](crate::ContainerBuilder::with_anonymous_volume) has none
/// of these limits.
///
/// On microsandbox it is a folder of this machine, which each guest mounts. Guests do not share its
/// sockets or locks, `from_directory` keeps no owners, and an empty `new` costs a second boot.
#[derive(Clone)]
pub struct Volume {
    pub(crate) common: Arc<Common>,
    pub(crate) content: VolumeContent,
}

impl Volume {
    /// A volume that starts with what the first container's image has at the path where it is mounted.
    pub fn new() -> Self {
        let name = format!("rz-vol-{}", host::random_hex(8));
        Self { common: Common::new(Kind::Volume, name), content: VolumeContent::OfImage }
    }

    /// A volume that starts as a copy of this directory, with its modes, owners and links. It hides
    /// what an image has at the same path.
    pub fn from_directory(path: impl AsRef<Path>) -> Self {
        Self { content: VolumeContent::Copy(path.as_ref().to_owned()), ..Self::new() }
    }

    /// An empty volume that hides what an image has at the same path.
    pub fn empty() -> Self {
        Self { content: VolumeContent::Nothing, ..Self::new() }
    }

    /// Its name on the backend.
    pub fn name(&self) -> &str {
        &self.common.name
    }

    /// Creates the volume if this container is the first to mount it.
    pub(crate) async fn attach(
        &self,
        connection: &'static Connection,
        container: &ContainerSpec,
    ) -> Result<Usage> {
        let usage = self.common.begin_use().ok_or_else(|| {
            let problem = format!("volume `{}` has ended with its fixture", self.name());
            Error::invalid(problem, "mount it only while its test runs")
        })?;
        let (Self { common, content }, mut spec) = (self.clone(), VolumeSpec::default());
        spec.name = common.name.clone();
        (spec.image, spec.platform) = (container.image.clone(), container.platform.clone());
        let create = move |labels| async move {
            spec.labels = labels;
            if let VolumeContent::Copy(source) = content {
                let files = Files::from_path(source).like_a_mount().writable();
                let packed = runtime::run_blocking(move || files.pack(VOLUME_ROOT)).await;
                spec.content = Some(packed.map_err(Failure::other)?);
            }
            connection.backend.create_volume(spec).await
        };
        runtime::run_to_completion(async move { common.ensure_created(connection, create).await })
            .await?;
        Ok(usage)
    }
}

impl Default for Volume {
    fn default() -> Self {
        Self::new()
    }
}

impl Debug for Volume {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Volume").field(&self.name()).finish()
    }
}
