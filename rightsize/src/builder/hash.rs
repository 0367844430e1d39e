//! When two builders describe the same container.

use std::collections::BTreeMap;

use rightsize_backends::EngineOption;
use rightsize_backends::host::sha256;
use serde::Serialize;

use super::Blueprint;
use crate::{Result, json};

/// The contract fixes the keys up to `exposedUdpPorts`, and their order. Reused containers of
/// earlier releases stay adoptable only if a key that is not set adds nothing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    image: &'a str,
    env: &'a BTreeMap<String, String>,
    command: &'a [String],
    exposed_ports: Vec<u16>,
    memory_limit_mb: Option<u64>,
    copies: Vec<Copy<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disk_limit_mb: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tmpfs_root_mb: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    network_disabled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    exposed_udp_ports: Vec<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entrypoint: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workdir: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mounts: Vec<(&'a str, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tmpfs: Vec<(&'a str, Option<u64>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    host_access: Vec<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    platform: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fixed_ports: &'a BTreeMap<u16, u16>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    engine_options: &'a [EngineOption],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Copy<'a> {
    guest_path: &'a str,
    sha256: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    writable: bool,
}

impl Blueprint {
    /// The reuse hash. It may read large files.
    pub(crate) fn hash(&self) -> Result<String> {
        self.hash_with(&self.image()?.identity()?)
    }

    /// Shared fixtures must also agree on what leaves the container itself the same.
    pub(super) fn sharing_identity(&self) -> Result<String> {
        let on_network = self.network.is_some();
        let rest = (on_network, &self.aliases, &self.waits, self.reuse, self.isolated, self.seeded);
        Ok(format!("{} {rest:?}", self.hash()?))
    }

    /// The hash with something else standing for the image.
    pub(crate) fn hash_with(&self, image: &str) -> Result<String> {
        let mut copies = Vec::new();
        for (guest_path, files) in &self.copies {
            let (sha256, mode, writable) = (files.digest()?, files.mode, files.writable);
            copies.push(Copy { guest_path, sha256, mode, writable });
        }
        copies.sort_by_key(|copy| copy.guest_path);
        let mounts = self.mounts.iter().map(|mount| {
            // A relative path is another directory in another project.
            let path = mount.host_path.canonicalize().unwrap_or_else(|_| mount.host_path.clone());
            (&*mount.guest_path, path.display().to_string())
        });
        Ok(sha256(json::text(&Document {
            image,
            env: &self.env,
            command: self.command.as_deref().unwrap_or_default(),
            exposed_ports: sorted(self.tcp_ports.iter().copied()),
            memory_limit_mb: self.memory_limit_mb,
            copies,
            disk_limit_mb: self.disk_limit_mb,
            tmpfs_root_mb: self.tmpfs_root_mb,
            network_disabled: self.network_disabled,
            exposed_udp_ports: sorted(self.udp_ports.iter().copied()),
            entrypoint: self.entrypoint.as_deref(),
            user: self.user.as_deref(),
            workdir: self.workdir.as_deref(),
            mounts: sorted(mounts),
            seed_key: self.seed_key.as_deref(),
            tmpfs: sorted(self.tmpfs.iter().map(|tmpfs| (&*tmpfs.guest_path, tmpfs.size_mb))),
            host_access: sorted(self.host_access.iter().copied()),
            module: self.module_identity.as_deref(),
            platform: self.demand()?.platform.map(|platform| platform.to_string()),
            fixed_ports: &self.fixed_ports,
            engine_options: &self.engine_options,
        })))
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items
}

#[cfg(test)]
mod tests {
    use crate::{Container, ContainerBuilder};

    #[test]
    fn the_order_of_calls_does_not_change_the_hash() {
        let mut settings: [fn(ContainerBuilder) -> ContainerBuilder; 8] = [
            |it| it.with_env("B", "2"),
            |it| it.with_env("A", "1"),
            |it| it.with_exposed_port(443),
            |it| it.with_exposed_port(80),
            |it| it.with_copy_content("b", "/b"),
            |it| it.with_copy_content("a", "/a"),
            |it| it.with_tmpfs("/y"),
            |it| it.with_tmpfs("/x"),
        ];
        let mut rng = fastrand::Rng::with_seed(3);
        let mut hash = || {
            rng.shuffle(&mut settings);
            settings.iter().fold(Container::builder("x"), |it, set| set(it)).reuse_hash().unwrap()
        };
        let first = hash();
        assert!((0..50).all(|_| hash() == first));
    }
}
