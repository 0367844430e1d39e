//! What a user asks for, as plain data.
//!
//! A new setting is a field here, and does not compile until three places have dealt with it:
//! [`merge`] lays it over a module's defaults, [`key`] hashes it or says why not, and the gate in
//! `start` passes it to the driver or refuses it.

mod dockerfile;
mod engine_options;
mod files;
mod guest_path;
mod image;
mod key;
mod links;
mod merge;
mod seed_key;
mod shebang;
mod storage;
mod validate;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use rightsize_backends::{EngineOption, ExtraNetwork, Signal, Subnet};

pub(crate) use self::dockerfile::{Build, Dockerfile};
pub(crate) use self::engine_options::setter_of;
pub(crate) use self::files::Content;
pub use self::files::Files;
pub(crate) use self::guest_path::{guest_path, is_in_the_kernel, is_within};
pub use self::image::Image;
pub(crate) use self::image::{
    CheckpointImage, ImageChoice, PullOptions, Source, misused, parse_reference,
};
pub(crate) use self::seed_key::SeedKey;
pub(crate) use self::validate::{check_env, check_words};
use crate::Result;

/// One container's settings.
#[derive(Clone, Default)]
pub(crate) struct Spec {
    pub(crate) image: ImageChoice,
    pub(crate) workload: Workload,
    pub(crate) ports: Ports,
    pub(crate) networking: Networking,
    pub(crate) storage: Storage,
    pub(crate) limits: Limits,
    pub(crate) engine_options: Vec<EngineOption>,
    pub(crate) requires_isolation: bool,
    pub(crate) startup_timeout: Option<Duration>,
    /// Whether an exit with 0 counts as ready.
    pub(crate) may_complete: bool,
    pub(crate) display_name: Option<String>,
    pub(crate) caching: Caching,
}

/// The container's first process.
#[derive(Clone, Default)]
pub(crate) struct Workload {
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) entrypoint: Option<Vec<String>>,
    pub(crate) command: Option<Vec<String>>,
    pub(crate) user: Option<String>,
    pub(crate) workdir: Option<String>,
}

/// The ports to publish.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Ports {
    pub(crate) tcp: Vec<u16>,
    pub(crate) udp: Vec<u16>,
    /// The host port of each TCP port whose user has chosen one.
    pub(crate) fixed: BTreeMap<u16, u16>,
    pub(crate) fixed_udp: BTreeMap<u16, u16>,
}

/// What the container can reach, and under which names it is reached.
#[derive(Clone, Default)]
pub(crate) struct Networking {
    pub(crate) network: Option<String>,
    pub(crate) aliases: Vec<String>,
    pub(crate) extra_networks: Vec<ExtraNetwork>,
    pub(crate) addresses: Vec<FixedAddress>,
    pub(crate) host_access: Vec<u16>,
    pub(crate) is_disabled: bool,
}

#[derive(Clone)]
pub(crate) struct FixedAddress {
    pub(crate) network: String,
    /// The network's.
    pub(crate) subnet: Option<Subnet>,
    pub(crate) address: Ipv4Addr,
}

/// What lies over the image's files.
#[derive(Clone, Default)]
pub(crate) struct Storage {
    pub(crate) copies: Vec<FileCopy>,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) volumes: Vec<VolumeMount>,
    pub(crate) anonymous_volumes: Vec<String>,
    pub(crate) tmpfs: Vec<Tmpfs>,
    pub(crate) unsynced_volumes: bool,
}

#[derive(Clone)]
pub(crate) struct FileCopy {
    pub(crate) guest_path: String,
    pub(crate) files: Files,
}

#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) host_path: PathBuf,
    pub(crate) guest_path: String,
    pub(crate) is_read_only: bool,
}

#[derive(Clone)]
pub(crate) struct VolumeMount {
    pub(crate) name: String,
    pub(crate) content: VolumeContent,
    pub(crate) guest_path: String,
    pub(crate) is_read_only: bool,
}

/// What a volume starts with.
#[derive(Clone, PartialEq)]
pub(crate) enum VolumeContent {
    Nothing,
    OfImage,
    /// Of this directory of this machine.
    Copy(PathBuf),
}

#[derive(Clone)]
pub(crate) struct Tmpfs {
    pub(crate) guest_path: String,
    pub(crate) size_mb: Option<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct Limits {
    pub(crate) memory_mb: Option<u64>,
    pub(crate) disk_mb: Option<u64>,
    pub(crate) tmpfs_root_mb: Option<u64>,
}

/// What may be kept from one run for the next.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Caching {
    pub(crate) reuse: bool,
    pub(crate) warm_directories: Vec<String>,
    pub(crate) warm_signal: Option<Signal>,
    pub(crate) allows_layer: bool,
    /// Together they stand for what the keyed seeds do.
    pub(crate) seed_keys: Vec<SeedKey>,
    /// Stands for what the module's own set-up does.
    pub(crate) module_identity: Option<String>,
}

impl Spec {
    /// Whether it holds nothing of the machine's that a later container could want, and can reach nothing there.
    pub(crate) fn is_self_contained(&self) -> bool {
        use EngineOption::{DropCapability, Hostname, Init, Label, ReadOnlyRoot, ShmSize, Ulimit};
        let is_inward = |option: &EngineOption| {
            matches!(
                option,
                DropCapability(_)
                    | Hostname(_)
                    | Init
                    | Label(..)
                    | ReadOnlyRoot
                    | ShmSize(_)
                    | Ulimit(..)
            )
        };
        self.ports.fixed.is_empty()
            && self.ports.fixed_udp.is_empty()
            && self.storage.mounts.is_empty()
            && self.networking.host_access.is_empty()
            && self.engine_options.iter().all(is_inward)
    }
}

impl Storage {
    /// Where a mount, a shared volume or a tmpfs hides the container's own files.
    fn mount_points(&self) -> impl Iterator<Item = &String> {
        let mounts = self.mounts.iter().map(|mount| &mount.guest_path);
        let volumes = self.volumes.iter().map(|volume| &volume.guest_path);
        mounts.chain(volumes).chain(self.tmpfs.iter().map(|tmpfs| &tmpfs.guest_path))
    }

    /// Of the file that the innermost copy or mount has at `path`.
    pub(crate) fn file_content(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let copies = self.copies.iter().map(|it| (&it.guest_path, it.files.clone()));
        let mounts = self.mounts.iter().map(|it| (&it.guest_path, Files::from_path(&it.host_path)));
        let path = guest_path(path)?;
        let around = copies.chain(mounts).filter_map(|(target, files)| {
            Some((guest_path(target).ok().filter(|it| is_within(&path, it))?, files))
        });
        match around.max_by_key(|(target, _)| target.len()) {
            Some((target, files)) => files.read(&path[target.len()..]),
            None => Ok(None),
        }
    }
}

pub(crate) fn strings(words: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    words.into_iter().map(|word| word.as_ref().to_owned()).collect()
}
