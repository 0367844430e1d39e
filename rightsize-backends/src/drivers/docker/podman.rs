//! Podman's calls, made to behave as Docker's do.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use hyper::Method;
use serde_json::Value;
use tar::Archive;

use super::Docker;
use super::engine::descriptions::words;
use crate::oci::file_archive::Packer;
use crate::{ContainerSpec, EngineOption, Failure, Result, host};

impl Docker {
    /// What Podman unpacks at `/` ends up beneath the mounts, so each mount gets an archive of its
    /// own. Gives the archives with their directories.
    pub(super) async fn split_by_mount(
        &self,
        name: &str,
        archive: File,
    ) -> Result<Vec<(String, File)>> {
        let container = self.transport.container(name).await?;
        let mounts = container.mounts.into_iter().map(|mount| mount.destination);
        let mounts: Vec<String> = mounts.chain(container.host_config.tmpfs.into_keys()).collect();
        Ok(host::blocking(move || split(archive, &mounts)).await?)
    }

    /// Podman 4.3 answers Docker's call by looking without a pause, which takes a whole core.
    pub(super) async fn podman_wait(&self, name: &str) -> Result<i32> {
        let path = format!("/libpod/containers/{name}/wait?condition=exited&interval=25ms");
        self.transport.ask(Method::POST, &path).await
    }

    /// The description that Podman gives in Docker's format has none.
    pub(super) async fn podman_healthcheck(&self, image_id: &str) -> Result<Vec<String>> {
        let path = format!("/libpod/images/{}/json", image_id.trim_start_matches("sha256:"));
        let image: Value = self.transport.read(&path).await?;
        Ok(words(&image["Healthcheck"]["Test"]))
    }

    /// Podman 4 accepts a cgroup namespace in Docker's format, and keeps to its default.
    pub(super) async fn check_cgroup_namespace(&self, spec: &ContainerSpec) -> Result<()> {
        let wanted = spec.engine_options.iter().rev().find_map(|option| match option {
            EngineOption::HostCgroupNamespace(is_hosts) => Some(*is_hosts),
            _ => None,
        });
        let Some(wants_hosts) = wanted.filter(|_| self.is_podman) else { return Ok(()) };
        let path = format!("/libpod/containers/{}/json", spec.name);
        let container: Value = self.transport.read(&path).await?;
        if (container["HostConfig"]["CgroupMode"] == "host") == wants_hosts {
            return Ok(());
        }
        Err(Failure::unsupported("`with_host_cgroup_namespace` on this version of Podman")
            .with_hint("upgrade Podman, or set `cgroupns` in its `containers.conf`"))
    }
}

/// Unless the container runs, Podman calls the root of a mount `/` and not by its name.
pub(super) fn name_root(mut archive: File, guest_path: &str) -> io::Result<File> {
    let is_nameless = match Archive::new(&archive).entries()?.next() {
        Some(first) => first?.path()?.has_root(),
        None => false,
    };
    archive.rewind()?;
    if !is_nameless {
        return Ok(archive);
    }
    let (root, mut packer) =
        (Path::new(guest_path.rsplit('/').next().unwrap_or_default()), Packer::new()?);
    packer.renamed(&archive, |path| Some(root.join(path.strip_prefix("/").unwrap_or(path))))?;
    packer.finish()
}

fn split(mut archive: File, mounts: &[String]) -> io::Result<Vec<(String, File)>> {
    let relative = |mount: &str| PathBuf::from(mount.trim_start_matches('/'));
    let mount_of = |path: &Path| {
        let holders = mounts.iter().filter(|mount| path.starts_with(relative(mount)));
        holders.max_by_key(|mount| mount.len()).map_or("/", String::as_str)
    };
    let mut touched = BTreeSet::new();
    for entry in Archive::new(&archive).entries_with_seek()? {
        touched.insert(mount_of(&entry?.path()?));
    }
    if touched.iter().all(|mount| *mount == "/") {
        archive.rewind()?;
        return Ok(vec![("/".to_owned(), archive)]);
    }
    let part = |mount: &str| {
        let mut packer = Packer::new()?;
        (&archive).rewind()?;
        packer.renamed(&archive, |path| {
            let within =
                path.strip_prefix(relative(mount)).ok().filter(|_| mount_of(path) == mount);
            Some(Path::new(".").join(within?))
        })?;
        Ok((mount.to_owned(), packer.finish()?))
    };
    touched.into_iter().map(part).collect()
}
