//! How start-time copies get in. Only a mount stops root from writing.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType, VolumeCreateRequest};
use bollard::query_parameters::{ContainerArchiveInfoOptionsBuilder, RemoveVolumeOptions};

use super::files::bind;
use crate::drivers::docker::Docker;
use crate::drivers::docker::errors::found;
use crate::oci::file_archive::Packer;
use crate::{ContainerSpec, Result, host};

/// Where the container that never runs has the volume of copies.
const DOCK: &str = "/rightsize-copies";

#[derive(Default)]
pub(crate) struct CopyPlan {
    pub(crate) mounts: Vec<Mount>,
    /// Links that go into the image's own directories, since a link cannot be mounted.
    pub(crate) links: Option<File>,
}

struct Item {
    staged: PathBuf,
    /// The engine's path to the same content.
    source: String,
    guest_path: String,
}

impl Docker {
    pub(crate) async fn plan_copies(&self, spec: &ContainerSpec) -> Result<CopyPlan> {
        // A mounted directory would hide the image's, so first look at what the image has.
        let has_trees = spec.copies.iter().any(|copy| copy.staged.is_dir());
        stage_mount_points(spec)?;
        let ships = !self.locality.shares_files && !spec.copies.is_empty();
        let shipped = if ships { Some(self.ship(spec).await?) } else { None };
        if has_trees && !ships {
            self.create_idle(spec, Vec::new()).await?;
        }
        let items = spec.copies.iter().enumerate().map(|(index, copy)| Item {
            staged: copy.staged.clone(),
            source: (shipped.as_ref()).map_or_else(
                || copy.staged.display().to_string(),
                |root| format!("{root}/{index}"),
            ),
            guest_path: copy.guest_path.clone(),
        });
        let mut plan = self.merge(&spec.name, items.collect()).await?;
        // Of two mounts at one path the inner copy's comes first, and the engine takes only one.
        let others = spec.mounts.iter().map(|it| &it.guest_path).chain(mounted_directories(spec));
        let mut taken: HashSet<_> = others.cloned().map(Some).collect();
        plan.mounts.retain(|mount| taken.insert(mount.target.clone()));
        if has_trees || ships {
            self.remove_container(&spec.name).await?;
        }
        Ok(plan)
    }

    /// Removes what [`plan_copies`](Self::plan_copies) has left on the engine's machine.
    pub(crate) async fn remove_copies(&self, name: &str) -> Result<()> {
        found(self.api.remove_volume(&volume_of_copies(name), None::<RemoveVolumeOptions>).await)
            .map(drop)
    }

    async fn merge(&self, name: &str, mut pending: Vec<Item>) -> Result<CopyPlan> {
        let (mut mounts, mut links) = (Vec::new(), None);
        while let Some(Item { staged, source, guest_path }) = pending.pop() {
            let metadata = staged.symlink_metadata()?;
            if metadata.is_symlink() {
                let mut packer = links.take().map_or_else(Packer::new, Ok)?;
                packer.entry(&guest_path, 0o777, &staged)?;
                links = Some(packer);
            } else if metadata.is_dir() && self.exists(name, &guest_path).await? {
                for child in fs::read_dir(&staged)? {
                    let child = child?.file_name();
                    pending.push(Item {
                        staged: staged.join(&child),
                        source: format!("{source}/{}", child.display()),
                        guest_path: format!("{guest_path}/{}", child.display()),
                    });
                }
            } else {
                mounts.push(bind(source, &guest_path, true));
            }
        }
        Ok(CopyPlan { mounts, links: links.map(Packer::finish).transpose()? })
    }

    /// Sends the copies to a volume, for an engine that cannot see our files, and gives its path
    /// there.
    async fn ship(&self, spec: &ContainerSpec) -> Result<String> {
        let (name, labels) =
            (Some(volume_of_copies(&spec.name)), Some(spec.labels.clone().into_iter().collect()));
        let (typ, target) = (Some(MountType::VOLUME), Some(DOCK.to_owned()));
        let mount = Mount { typ, target, source: name.clone(), ..Default::default() };
        let volume = self
            .api
            .create_volume(VolumeCreateRequest { name, labels, ..Default::default() })
            .await?;
        self.create_idle(spec, vec![mount]).await?;
        let copies = spec.copies.clone();
        let archive = host::blocking(move || {
            let mut packer = Packer::new()?;
            for (index, copy) in copies.iter().enumerate() {
                packer.tree(&format!("{DOCK}/{index}"), &copy.staged)?;
            }
            packer.finish()
        });
        self.upload(&spec.name, archive.await?).await?;
        Ok(volume.mountpoint)
    }

    /// It has the name of the real one, so that whoever removes that after a failure removes it.
    async fn create_idle(&self, spec: &ContainerSpec, mounts: Vec<Mount>) -> Result<()> {
        let body = ContainerCreateBody {
            image: Some(spec.image.clone()),
            labels: Some(spec.labels.clone().into_iter().collect()),
            cmd: Some(vec!["never-run".to_owned()]),
            host_config: Some(HostConfig { mounts: Some(mounts), ..Default::default() }),
            ..Default::default()
        };
        self.create_named(&spec.name, spec.platform.as_ref(), body).await
    }

    async fn exists(&self, name: &str, guest_path: &str) -> Result<bool> {
        let options = ContainerArchiveInfoOptionsBuilder::new().path(guest_path).build();
        Ok(found(self.api.get_container_archive_info(name, Some(options)).await)?.is_some())
    }
}

/// The engine cannot make a mount point within a read-only mount, so the staged tree gets it.
fn stage_mount_points(spec: &ContainerSpec) -> io::Result<()> {
    let copies = spec.copies.iter().map(|it| (&it.guest_path, it.staged.is_dir()));
    let mounts = spec.mounts.iter().map(|it| (&it.guest_path, it.host_path.is_dir()));
    let directories = mounted_directories(spec).map(|path| (path, true));
    let trees: Vec<_> = spec.copies.iter().filter(|outer| outer.staged.is_dir()).collect();
    for (inner, is_directory) in copies.chain(mounts).chain(directories) {
        for tree in &trees {
            let Some(rest) = inner.strip_prefix(&format!("{}/", tree.guest_path)) else { continue };
            let point = tree.staged.join(rest);
            // A link of the tree is the guest's, and must not be followed here.
            let mut within = point.ancestors().take_while(|path| *path != tree.staged);
            if !within.any(Path::is_symlink) && !point.exists() {
                host::create_parent(&point)?;
                if is_directory { fs::create_dir(point)? } else { fs::write(point, "")? }
            }
        }
    }
    Ok(())
}

/// Where the container has a tmpfs or a volume.
fn mounted_directories(spec: &ContainerSpec) -> impl Iterator<Item = &String> {
    let tmpfs = spec.tmpfs.iter().map(|it| &it.guest_path);
    tmpfs.chain(spec.volumes.iter().map(|it| &it.guest_path)).chain(&spec.anonymous_volumes)
}

pub(crate) fn volume_of_copies(container: &str) -> String {
    format!("{container}-copies")
}
