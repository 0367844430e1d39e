/// What a backend can do. A request for anything else is refused before any work.
///
/// A driver starts from the default, which claims nothing. If it claims one of these, it must
/// honour the field of [`ContainerSpec`](crate::ContainerSpec) beside it.
/// [`Backend`](crate::Backend) lists the capabilities that need methods.
///
/// | capability | field |
/// |---|---|
/// | `layers` | `layer` |
/// | `host_mounts`, `read_only_mounts` | `mounts`, and their `is_read_only` |
/// | `shared_volumes`, `anonymous_volumes` | `volumes`, `anonymous_volumes` |
/// | `extra_networks`, `fixed_addresses` | `extra_networks`, `addresses` |
/// | `host_access`, `udp`, `network_disabled` | `host_access`, the UDP `ports`, `network_disabled` |
/// | `memory_limit`, `disk_limit`, `tmpfs_root` | `memory_limit_mb`, `disk_limit_mb`, `tmpfs_root_mb` |
/// | `engine_options`, `shm_size`, `host_names`, `init` | `engine_options`, or those of them that [`EngineOption`](crate::EngineOption) names |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Each container has a kernel of its own.
    pub hardware_isolated: bool,
    /// A container's files can be captured and restored.
    pub checkpoint: bool,
    /// A container can be halted and started again with its files.
    pub restart: bool,
    /// All that a container has changed in its image's files can be packed. Warm starts need this.
    pub changes: bool,
    /// Such changes can be kept as a layer, on which other containers start without a copy.
    pub layers: bool,
    /// A container's processes can be frozen.
    pub pause: bool,
    /// A path of this machine can be mounted live.
    pub host_mounts: bool,
    /// Such a mount can be read-only.
    pub read_only_mounts: bool,
    /// Containers can share a volume.
    pub shared_volumes: bool,
    /// A container can be given a volume of its own.
    pub anonymous_volumes: bool,
    /// A container can be on several networks.
    pub extra_networks: bool,
    /// A network can have a chosen subnet, and its members chosen addresses.
    pub fixed_addresses: bool,
    /// A container can call this machine's loopback.
    pub host_access: bool,
    /// UDP ports can be published.
    pub udp: bool,
    /// A member of one network cannot reach another's by its address. Names are always kept apart.
    pub network_isolation: bool,
    /// Some members of a network can be cut off from the rest.
    pub partition: bool,
    /// A memory limit is enforced.
    pub memory_limit: bool,
    /// A disk limit is enforced. Without this it is accepted and has no effect.
    pub disk_limit: bool,
    /// The writable root can live in memory. Without this the setting has no effect.
    pub tmpfs_root: bool,
    /// Outgoing traffic can be cut off.
    pub network_disabled: bool,
    /// The size of `/dev/shm` can be set, though the other options of an engine may not.
    pub shm_size: bool,
    /// The host name and lines of `/etc/hosts` can be set, though the other options of an engine may not.
    pub host_names: bool,
    /// The workload can run under an init, though the other options of an engine may not be set.
    pub init: bool,
    /// Labels, privileges, ulimits and the other options of a container engine can be set.
    pub engine_options: bool,
    /// Dockerfiles can be built. Without this, another backend builds them for this one.
    pub image_builds: bool,
}
