//! The volumes that containers share.

use std::collections::BTreeSet;

use bollard::models::{
    ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions, VolumeCreateRequest,
};
use bollard::query_parameters::RemoveVolumeOptions;

use super::Docker;
use super::errors::found;
use crate::host::{self, Lock};
use crate::{ContainerSpec, Result, VOLUME_ROOT, VolumeMount, VolumeSpec};

impl Docker {
    pub(super) async fn ensure_volume(&self, spec: VolumeSpec) -> Result<()> {
        let VolumeSpec { name, labels, content, image, platform } = spec;
        if self.has_volume(&name).await? {
            return Ok(());
        }
        let labels = Some(labels.into_iter().collect());
        let request =
            VolumeCreateRequest { name: Some(name.clone()), labels, ..Default::default() };
        self.api.create_volume(request.clone()).await?;
        let Some(content) = content else { return Ok(()) };

        let (filler, guest_path) = (filler_of(&name), VOLUME_ROOT.to_owned());
        let mounts = vec![mount(&VolumeMount { name, guest_path, ..VolumeMount::default() })];
        let body = ContainerCreateBody {
            image: Some(image),
            labels: request.labels,
            cmd: Some(vec!["never-run".to_owned()]),
            host_config: Some(HostConfig { mounts: Some(mounts), ..Default::default() }),
            ..Default::default()
        };
        self.create_named(&filler, platform.as_ref(), body).await?;
        self.upload(&filler, content).await?;
        self.remove_container(&filler).await.map(drop)
    }

    /// The filler is still there if the volume's creation has ended halfway.
    pub(super) async fn remove_with_filler(&self, name: &str) -> Result<bool> {
        self.remove_container(&filler_of(name)).await?;
        Ok(found(self.api.remove_volume(name, None::<RemoveVolumeOptions>).await)?.is_some())
    }

    async fn has_volume(&self, name: &str) -> Result<bool> {
        Ok(self.transport.volumes(&[("name", name)]).await?.iter().any(|it| it.name == name))
    }
}

/// The engine fills an empty volume while it creates a container, and two creations that do so at once
/// collide. Volumes share sixteen locks, so that none leaves a file behind.
pub(super) async fn lock_for_filling(spec: &ContainerSpec) -> Result<Vec<Lock>> {
    let to_fill = spec.volumes.iter().filter(|volume| volume.takes_image_files);
    let digits: BTreeSet<_> = to_fill.filter_map(|volume| volume.name.chars().last()).collect();
    let mut locks = Vec::new();
    for digit in digits {
        let path = host::cache_dir().join(format!("locks/docker-volumes-{digit}"));
        locks.push(host::blocking(move || Lock::acquire(&path)).await?);
    }
    Ok(locks)
}

/// A container that never runs, since the engine copies files only into containers.
fn filler_of(volume: &str) -> String {
    format!("{volume}-filler")
}

pub(super) fn mounts(spec: &ContainerSpec) -> impl Iterator<Item = Mount> {
    let anonymous = spec.anonymous_volumes.iter().map(|guest_path| Mount {
        typ: Some(MountType::VOLUME),
        target: Some(guest_path.clone()),
        ..Default::default()
    });
    spec.volumes.iter().map(mount).chain(anonymous)
}

fn mount(volume: &VolumeMount) -> Mount {
    let no_copy = Some(!volume.takes_image_files);
    Mount {
        typ: Some(MountType::VOLUME),
        source: Some(volume.name.clone()),
        target: Some(volume.guest_path.clone()),
        read_only: Some(volume.is_read_only),
        volume_options: Some(MountVolumeOptions { no_copy, ..Default::default() }),
        ..Default::default()
    }
}
