//! The folders that services can have in common: named volumes, and copies of the folders that they bind.
//!
//! A bound folder becomes a volume. A copy would be merged with the image's files, and a temporary
//! folder would be left with files that only root can remove.

use std::collections::BTreeMap;

use super::Backend;
use super::files::{Source, copy_for, is_below, source, target, tmpfs_paths};
use super::keys::{allow_only, allow_only_driver, refusal, require};
use crate::compose::reader::{Node, Project};
use crate::{ContainerBuilder, Result, Volume};

pub(super) struct Volumes<'a> {
    project: &'a Project,
    backend: Backend,
    /// How often each source is mounted. One that is a path is absolute, and so no volume's name.
    mounts: BTreeMap<&'a str, usize>,
    by_source: BTreeMap<&'a str, Volume>,
    anonymous: Vec<Volume>,
}

impl<'a> Volumes<'a> {
    pub(super) fn of(
        project: &'a Project,
        services: &[(&str, &'a Node)],
        backend: Backend,
    ) -> Self {
        let mut mounts = BTreeMap::new();
        for mount in services.iter().flat_map(|(_, service)| service.items_of("volumes")) {
            mount.text_of("source").into_iter().for_each(|it| *mounts.entry(it).or_default() += 1);
        }
        Self { project, backend, mounts, by_source: BTreeMap::new(), anonymous: Vec::new() }
    }

    pub(super) fn apply(
        &mut self,
        mut builder: ContainerBuilder,
        service: &'a Node,
    ) -> Result<ContainerBuilder> {
        for mount in service.items_of("volumes") {
            builder = match mount.text_of("type") {
                Some("bind") => self.bind(builder, mount)?,
                Some("volume") => self.volume(builder, mount, service)?,
                _ => builder,
            };
        }
        Ok(builder)
    }

    pub(super) fn into_shared(self) -> Vec<Volume> {
        self.by_source.into_values().chain(self.anonymous).collect()
    }

    /// Only a volume hides what the image has there, and shows one service what another writes.
    fn bind(&mut self, builder: ContainerBuilder, mount: &'a Node) -> Result<ContainerBuilder> {
        match (source(mount)?, self.backend.1.shared_volumes) {
            (Source::File(_), _) => Ok(builder),
            (Source::Folder(path), true) => {
                self.share(builder, mount, Volume::from_directory(path))
            }
            (Source::Folder(path), false) => {
                Ok(builder.with_copy(copy_for(mount, path), target(mount)?))
            }
            (Source::Missing, false) if self.is_only_use(mount) => {
                self.keep_to_itself(builder, mount)
            }
            (Source::Missing, _) => self.share(builder, mount, Volume::empty()),
        }
    }

    fn volume(
        &mut self,
        builder: ContainerBuilder,
        mount: &'a Node,
        service: &Node,
    ) -> Result<ContainerBuilder> {
        mount.get("volume").map_or(Ok(()), |options| allow_only(options, "labels nocopy"))?;
        if let Some(declared) =
            mount.text_of("source").and_then(|name| self.project.get("volumes", name))
        {
            allow_only(declared, "driver labels name")?;
            allow_only_driver(declared, "local")?;
        }
        if mount.is_on("volume.nocopy") {
            self.share(builder, mount, Volume::empty())
        } else if self.is_only_use(mount)
            && !mount.is_on("read_only")
            && !is_in_another_mount(mount, service)
        {
            self.keep_to_itself(builder, mount)
        } else {
            self.share(builder, mount, Volume::new())
        }
    }

    fn is_only_use(&self, mount: &Node) -> bool {
        mount.text_of("source").is_none_or(|source| self.mounts[source] == 1)
    }

    /// That is quicker than sharing, and more backends can do it.
    fn keep_to_itself(&self, builder: ContainerBuilder, mount: &Node) -> Result<ContainerBuilder> {
        require(self.backend.1.anonymous_volumes, mount, self.backend)?;
        Ok(builder.with_anonymous_volume(target(mount)?))
    }

    /// `new` is for a source that has no volume yet.
    fn share(
        &mut self,
        builder: ContainerBuilder,
        mount: &'a Node,
        new: Volume,
    ) -> Result<ContainerBuilder> {
        let (backend, can) = self.backend;
        if !can.shared_volumes {
            let problem = format!(
                "needs a volume that is shared, read-only or within a mount, which the `{backend}` backend lacks"
            );
            return Err(refusal(mount, &problem, "choose another with `RIGHTSIZE_BACKEND`"));
        }
        let volume = match mount.text_of("source") {
            Some(source) => self.by_source.entry(source).or_insert(new).clone(),
            None => {
                self.anonymous.push(new.clone());
                new
            }
        };
        Ok(if mount.is_on("read_only") {
            builder.with_read_only_volume(&volume, target(mount)?)
        } else {
            builder.with_shared_volume(&volume, target(mount)?)
        })
    }
}

/// For a service outside its stack. A copy can be part of a warm state, which a volume cannot.
pub(super) fn copy_folders(
    mut builder: ContainerBuilder,
    service: &Node,
) -> Result<ContainerBuilder> {
    for mount in service.items_of("volumes").iter().filter(|it| it.text_of("type") == Some("bind"))
    {
        if let Source::Folder(path) = source(mount)? {
            builder = builder.with_copy(copy_for(mount, path), target(mount)?);
        }
    }
    Ok(builder)
}

fn is_in_another_mount(mount: &Node, service: &Node) -> bool {
    let mounts = service.items_of("volumes").iter().filter_map(|other| other.text_of("target"));
    mounts.chain(tmpfs_paths(service)).any(|outer| is_below(mount, outer))
}
