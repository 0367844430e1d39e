//! What a driver is asked to do, as plain data. All of it is validated before a driver sees it.

use std::collections::BTreeMap;
use std::fs::File;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Platform;

/// The name under which a container reaches [`ContainerSpec::host_access`].
pub const HOST_ALIAS: &str = "host.rightsize.internal";

/// The directory under which the archive of a new volume has its files.
pub const VOLUME_ROOT: &str = "/rightsize-volume";

/// Labels for a container, network or volume, where the backend has such a thing.
pub type Labels = BTreeMap<String, String>;

/// Everything that defines a container.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ContainerSpec {
    /// Unique on this backend. It is also the host name, which members of its network resolve.
    pub name: String,
    /// An image [`Reference`](crate::Reference), or a checkpoint's if `restores` is set.
    pub image: String,
    /// Whether `image` names a checkpoint.
    pub restores: bool,
    /// Files to lay over the image's. Only a backend that claims [`layers`](crate::Capabilities::layers) gets any.
    pub layer: Option<Layer>,
    /// The platform that the user has asked for, if any.
    pub platform: Option<Platform>,
    /// For a backend that pulls as it starts a container. For others, rightsize has seen to it.
    pub pull_policy: PullPolicy,
    /// Says whose container this is.
    pub labels: Labels,
    /// Added to the image's environment.
    pub env: BTreeMap<String, String>,
    /// Replaces the image's entrypoint, and drops its command. Empty means none.
    pub entrypoint: Option<Vec<String>>,
    /// Replaces the image's command.
    pub command: Option<Vec<String>>,
    /// `user`, `uid`, `user:group` or `uid:gid`.
    pub user: Option<String>,
    /// An absolute path, created if it is missing.
    pub workdir: Option<String>,
    /// The ports to publish, each listed once.
    pub ports: Vec<Port>,
    /// The network to join, which exists.
    pub network: Option<String>,
    /// Further names on that network.
    pub aliases: Vec<String>,
    /// The networks to join besides that one, which exist.
    pub extra_networks: Vec<ExtraNetwork>,
    /// By the name of one of its networks, the address to have there. That network has a chosen subnet.
    pub addresses: BTreeMap<String, Ipv4Addr>,
    /// Files to have in place before the first instruction.
    pub copies: Vec<ReadOnlyCopy>,
    /// Paths of this machine to mount.
    pub mounts: Vec<Mount>,
    /// Volumes to mount, which exist.
    pub volumes: Vec<VolumeMount>,
    /// Directories to treat like the image's own volumes.
    pub anonymous_volumes: Vec<String>,
    /// Directories to keep in memory. Anyone may write and execute there.
    pub tmpfs: Vec<Tmpfs>,
    /// The workload does not sync files in its image's volumes. A driver may use that for speed.
    pub unsynced_volumes: bool,
    /// TCP ports of this machine's loopback that answer at [`HOST_ALIAS`].
    pub host_access: Vec<u16>,
    /// The most memory that the container may use, swap included.
    pub memory_limit_mb: Option<u64>,
    /// The size of the writable root.
    pub disk_limit_mb: Option<u64>,
    /// Keeps the writable root in this much memory.
    pub tmpfs_root_mb: Option<u64>,
    /// Cuts off outgoing traffic. Published ports still answer.
    pub network_disabled: bool,
    /// What only a container engine can be asked for, in the order in which it was.
    pub engine_options: Vec<crate::EngineOption>,
}

impl ContainerSpec {
    /// The name of each network to join, with the aliases on it.
    pub fn networks(&self) -> impl Iterator<Item = (&str, &[String])> {
        let first = self.network.iter().map(|name| (&**name, &*self.aliases));
        first.chain(self.extra_networks.iter().map(|it| (&*it.name, &*it.aliases)))
    }
}

/// A container's place on a second or later network.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExtraNetwork {
    /// The network's name.
    pub name: String,
    /// Further names of the container on it.
    pub aliases: Vec<String>,
}

impl ExtraNetwork {
    #[doc(hidden)]
    pub fn new(name: String, aliases: Vec<String>) -> Self {
        Self { name, aliases }
    }
}

/// When an image is pulled. For a Dockerfile, it applies to the images that that starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(alias = "ImagePullPolicy")]
#[non_exhaustive]
pub enum PullPolicy {
    /// Only if the backend lacks it.
    #[default]
    Missing,
    /// Once in each run, so that a tag that has moved is followed.
    Always,
    /// Never: a missing image is an error.
    Never,
}

/// A published port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    /// TCP or UDP.
    pub protocol: Protocol,
    /// The port inside the container.
    pub guest: u16,
    /// The port on [`Backend::host`](crate::Backend::host).
    pub host: u16,
}

/// A transport protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
}

/// A file or tree that not even the guest's root may change.
///
/// A tree is merged into what the image has there: its files and the directories that it adds are
/// read-only, and the rest stays as it was.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadOnlyCopy {
    /// A private copy with its final modes, which lasts as long as the container.
    pub staged: PathBuf,
    /// An absolute, normalised path. Copies may be nested, and parents come first.
    pub guest_path: String,
}

impl ReadOnlyCopy {
    #[doc(hidden)]
    pub fn new(staged: PathBuf, guest_path: String) -> Self {
        Self { staged, guest_path }
    }
}

/// Another container's [`changes`](crate::Backend::changes), which a backend unpacks once and keeps for
/// as long as their archive is there.
///
/// Its directories of a megabyte or more need not be ones that the workload can rename.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layer {
    /// A tar file. Other bytes may follow its end.
    pub archive: PathBuf,
    /// Differs whenever the content at that path does.
    pub version: String,
}

impl Layer {
    #[doc(hidden)]
    pub fn new(archive: PathBuf, version: String) -> Self {
        Self { archive, version }
    }
}

/// A live view of a path of this machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mount {
    /// An absolute path to a file or directory.
    pub host_path: PathBuf,
    /// An absolute, normalised path.
    pub guest_path: String,
    /// Set only for a backend that claims [`read_only_mounts`](crate::Capabilities::read_only_mounts).
    #[serde(default)]
    pub is_read_only: bool,
}

impl Mount {
    #[doc(hidden)]
    pub fn new(host_path: PathBuf, guest_path: String, is_read_only: bool) -> Self {
        Self { host_path, guest_path, is_read_only }
    }
}

/// A directory that containers can share.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct VolumeSpec {
    /// Unique on this backend.
    pub name: String,
    /// Says whose volume this is.
    pub labels: Labels,
    /// An archive of the files that it starts with, which are under [`VOLUME_ROOT`].
    pub content: Option<File>,
    /// An image that is present, for a backend that needs a container to reach a volume.
    pub image: String,
    /// The platform that the user has asked for of that image, if any.
    pub platform: Option<Platform>,
}

/// A volume's place in a container.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VolumeMount {
    /// The volume's name.
    pub name: String,
    /// An absolute, normalised path.
    pub guest_path: String,
    /// Whether this container cannot write to it.
    pub is_read_only: bool,
    /// Whether the volume, if it is empty, first gets what the image has at that path, with its owner.
    pub takes_image_files: bool,
}

/// A directory in memory, empty at each start.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tmpfs {
    /// An absolute, normalised path.
    pub guest_path: String,
    /// Its capacity. `None` is the kernel's default, half of the machine's memory.
    pub size_mb: Option<u64>,
}

impl Tmpfs {
    #[doc(hidden)]
    pub fn new(guest_path: String, size_mb: Option<u64>) -> Self {
        Self { guest_path, size_mb }
    }
}

/// A command to run beside the workload. It inherits the container's settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExecSpec {
    /// The program and its arguments. Never empty.
    pub command: Vec<String>,
    /// Added to the container's environment.
    pub env: BTreeMap<String, String>,
    /// Replaces the container's user.
    pub user: Option<String>,
    /// Replaces the container's working directory.
    pub workdir: Option<String>,
    /// What the command reads before the end of its input.
    pub stdin: Vec<u8>,
    /// When to kill the command and fail with [`TimedOut`](crate::FailureKind::TimedOut).
    pub timeout: Option<Duration>,
}

/// How to build an image from an archive of its context. The images that it needs are present.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BuildSpec {
    /// The name that the image gets.
    pub tag: String,
    /// The Dockerfile's path in the archive.
    pub dockerfile: String,
    /// Values for its `ARG` instructions.
    pub arguments: BTreeMap<String, String>,
    /// The stage to build, if not the last.
    pub target: Option<String>,
    /// What to build for, if not the backend's own platform.
    pub platform: Option<Platform>,
    /// Whether to run every step, even one whose result is cached.
    pub no_cache: bool,
    /// Whether the Dockerfile uses anything that Docker's classic builder lacks.
    pub needs_buildkit: bool,
}

/// A signal for a container's workload. The discriminants are Linux's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Signal {
    /// `SIGHUP`
    Hangup = 1,
    /// `SIGINT`
    Interrupt = 2,
    /// `SIGQUIT`
    Quit = 3,
    /// `SIGKILL`
    Kill = 9,
    /// `SIGUSR1`
    User1 = 10,
    /// `SIGUSR2`
    User2 = 12,
    /// `SIGTERM`
    Terminate = 15,
}
