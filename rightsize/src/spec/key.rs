//! When two specs describe the same container.
//!
//! Each part is taken apart field by field, so a new setting does not compile until it has been put
//! in the key, or written as `_` with the reason.
#![deny(unused_variables)]

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use rightsize_backends::EngineOption;
use serde::Serialize;

use super::image::parse_platform;
use super::{
    Caching, FileCopy, Files, ImageChoice, Limits, Mount, Networking, Ports, SeedKey, Spec,
    Storage, Tmpfs, VolumeContent, VolumeMount, Workload,
};
use crate::Result;
use crate::host::json;

/// Two fixtures may share a container only if all of this is equal.
#[derive(Serialize)]
pub(crate) struct Key<'a> {
    contents: Contents<'a>,
    usage: Usage<'a>,
}

/// How a container is used, which leaves its contents the same.
#[derive(Serialize)]
struct Usage<'a> {
    /// A network's name differs in each process. The fixture that it comes from stands for it.
    joins_network: bool,
    aliases: &'a [String],
    extra_aliases: Vec<&'a [String]>,
    addresses: Vec<Ipv4Addr>,
    may_complete: bool,
    reuse: bool,
    requires_isolation: bool,
}

/// What shapes a container's contents.
///
/// The contract fixes the keys up to `exposedUdpPorts`, and their order. Reused containers of
/// earlier releases stay adoptable only if a key that is not set adds nothing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Contents<'a> {
    image: &'a str,
    env: &'a BTreeMap<String, String>,
    command: &'a [String],
    exposed_ports: Vec<u16>,
    memory_limit_mb: Option<u64>,
    copies: Vec<CopyKey<'a>>,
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
    seed_key: Option<String>,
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
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fixed_udp_ports: &'a BTreeMap<u16, u16>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    volumes: Vec<(&'a str, String, bool)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    anonymous_volumes: Vec<&'a String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CopyKey<'a> {
    guest_path: &'a str,
    sha256: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    writable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    permissions: Option<String>,
}

impl Key<'_> {
    /// The hash under which a container is reused, or its state is cached.
    pub(crate) fn hash_of_contents(&self) -> String {
        json::digest(&self.contents)
    }
}

impl Spec {
    /// It may read large files. `image_identity` stands for the image.
    pub(crate) fn key<'a>(&'a self, image_identity: &'a str) -> Result<Key<'a>> {
        let Self {
            image,
            workload: Workload { env, entrypoint, command, user, workdir },
            ports: Ports { tcp, udp, fixed, fixed_udp },
            networking:
                Networking { network, aliases, extra_networks, addresses, host_access, is_disabled },
            // How volumes are kept changes none of their files.
            storage:
                Storage { copies, mounts, volumes, anonymous_volumes, tmpfs, unsynced_volumes: _ },
            limits: Limits { memory_mb, disk_mb, tmpfs_root_mb },
            engine_options,
            requires_isolation,
            // It only decides when to give up.
            startup_timeout: _,
            may_complete,
            // Only messages show it.
            display_name: _,
            caching,
        } = self;
        // `image_identity` stands for the first, and the pull policy only says when it is fetched.
        let ImageChoice { image: _, platform, pull_policy: _ } = image;
        // A warm start changes nothing in the container. Its own key has its settings.
        let Caching {
            reuse,
            warm_directories: _,
            warm_signal: _,
            allows_layer: _,
            seed_keys,
            module_identity,
        } = caching;

        let mut copies = copies.iter().map(copy_key).collect::<Result<Vec<_>>>()?;
        copies.sort_by_key(|copy| copy.guest_path);
        let seed_keys = seed_keys.iter().map(SeedKey::text).collect::<Result<Vec<_>>>()?;
        let contents = Contents {
            image: image_identity,
            env,
            command: command.as_deref().unwrap_or_default(),
            exposed_ports: sorted(tcp.iter().copied()),
            memory_limit_mb: *memory_mb,
            copies,
            disk_limit_mb: *disk_mb,
            tmpfs_root_mb: *tmpfs_root_mb,
            network_disabled: *is_disabled,
            exposed_udp_ports: sorted(udp.iter().copied()),
            entrypoint: entrypoint.as_deref(),
            user: user.as_deref(),
            workdir: workdir.as_deref(),
            mounts: sorted(mounts.iter().map(mount_key)),
            seed_key: (!seed_keys.is_empty()).then(|| seed_keys.join("\n")),
            tmpfs: sorted(tmpfs.iter().map(tmpfs_key)),
            host_access: sorted(host_access.iter().copied()),
            module: module_identity.as_deref(),
            platform: platform.as_deref().map(platform_key).transpose()?,
            fixed_ports: fixed,
            engine_options,
            fixed_udp_ports: fixed_udp,
            volumes: sorted(volumes.iter().map(volume_key)),
            anonymous_volumes: sorted(anonymous_volumes.iter()),
        };
        let usage = Usage {
            joins_network: network.is_some(),
            aliases,
            extra_aliases: extra_networks.iter().map(|network| &*network.aliases).collect(),
            addresses: addresses.iter().map(|fixed| fixed.address).collect(),
            may_complete: *may_complete,
            reuse: *reuse,
            requires_isolation: *requires_isolation,
        };
        Ok(Key { contents, usage })
    }
}

fn copy_key(FileCopy { guest_path, files }: &FileCopy) -> Result<CopyKey<'_>> {
    // The digest stands for the source.
    let Files { source: _, mode, writable, is_like_a_mount } = files;
    let permissions = is_like_a_mount.then(|| files.digest_of_permissions()).transpose()?;
    Ok(CopyKey {
        guest_path,
        sha256: files.digest()?,
        mode: *mode,
        writable: *writable,
        permissions,
    })
}

fn mount_key(Mount { host_path, guest_path, is_read_only }: &Mount) -> (&str, String) {
    // No path has a NUL.
    (guest_path, path_key(host_path) + if *is_read_only { "\0read-only" } else { "" })
}

/// A volume's name differs in each process. The fixture that it comes from stands for it.
fn volume_key(mount: &VolumeMount) -> (&str, String, bool) {
    let VolumeMount { name: _, content, guest_path, is_read_only } = mount;
    (guest_path, content.key(), *is_read_only)
}

impl VolumeContent {
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Nothing => "nothing".to_owned(),
            Self::OfImage => "the image's".to_owned(),
            Self::Copy(source) => path_key(source),
        }
    }
}

/// A relative path is another directory in another project.
fn path_key(path: &Path) -> String {
    path.canonicalize().unwrap_or_else(|_| path.to_owned()).display().to_string()
}

fn tmpfs_key(Tmpfs { guest_path, size_mb }: &Tmpfs) -> (&str, Option<u64>) {
    (guest_path, *size_mb)
}

/// A platform has several spellings.
fn platform_key(platform: &str) -> Result<String> {
    Ok(parse_platform(platform)?.to_string())
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items
}
