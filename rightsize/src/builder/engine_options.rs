//! The settings that only a container engine has.

use std::net::IpAddr;

use rightsize_backends::EngineOption;

use super::ContainerBuilder;

/// # Options of a container engine
///
/// These need [`engine_options`](crate::Capabilities::engine_options), which only the Docker
/// backend has. Elsewhere the start fails with [`Error::Unsupported`](crate::Error::Unsupported).
impl<M> ContainerBuilder<M> {
    /// Labels the container.
    pub fn with_label(self, key: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::Label(key.as_ref().into(), value.as_ref().into()))
    }

    /// Sets the name that the container knows itself by. Others reach it by an
    /// [alias](Self::with_network_alias). The native backend [has this one](crate::Capabilities::host_names) too.
    pub fn with_hostname(self, name: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::Hostname(name.as_ref().into()))
    }

    /// Adds a line to its `/etc/hosts`. The native backend [has this one](crate::Capabilities::host_names) too.
    #[doc(alias = "with_host")]
    pub fn with_hosts_entry(self, name: impl AsRef<str>, address: impl Into<IpAddr>) -> Self {
        self.with_option(EngineOption::Host(name.as_ref().into(), address.into()))
    }

    /// Makes a name, such as `host.docker.internal`, lead to the engine's machine. On Linux that
    /// does not reach a server which listens on the loopback alone. For that, use
    /// [`with_access_to_host`](Self::with_access_to_host).
    pub fn with_host_gateway(self, name: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::HostGateway(name.as_ref().into()))
    }

    /// Runs the workload under an init, which passes signals on and reaps orphans. The other backends
    /// [always have one](crate::Capabilities::init).
    pub fn with_init(self) -> Self {
        self.with_option(EngineOption::Init)
    }

    /// Sets a kernel parameter of its namespaces, such as `net.core.somaxconn`.
    pub fn with_sysctl(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::Sysctl(name.as_ref().trim().into(), value.as_ref().into()))
    }

    /// Sets a resource limit, such as `nofile`. -1 means none.
    pub fn with_ulimit(self, name: impl AsRef<str>, soft: i64, hard: i64) -> Self {
        self.with_option(EngineOption::Ulimit(name.as_ref().trim().to_lowercase(), soft, hard))
    }

    /// Sets the size of `/dev/shm`, which is otherwise 64 MB. The native backend
    /// [has this one](crate::Capabilities::shm_size) too.
    #[doc(alias = "with_shm_size")]
    pub fn with_shm_size_mb(self, megabytes: u64) -> Self {
        self.with_option(EngineOption::ShmSize(megabytes))
    }

    /// Mounts the engine's volume of this name. One that is missing is created, and is then yours:
    /// rightsize never removes it.
    #[doc(alias = "volume_mount")]
    pub fn with_volume(self, name: impl AsRef<str>, guest_path: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::Volume(name.as_ref().into(), guest_path.as_ref().into()))
    }

    /// Gives it every Linux capability and the machine's devices.
    pub fn with_privileged(self) -> Self {
        self.with_option(EngineOption::Privileged)
    }

    /// Adds a Linux capability, such as `NET_ADMIN`.
    pub fn with_cap_add(self, capability: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::AddCapability(capability.as_ref().trim().to_uppercase()))
    }

    /// Takes a Linux capability away, or `ALL` of them.
    pub fn with_cap_drop(self, capability: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::DropCapability(capability.as_ref().trim().to_uppercase()))
    }

    /// Adds one of the engine's security options, such as `no-new-privileges`.
    pub fn with_security_opt(self, option: impl AsRef<str>) -> Self {
        self.with_option(EngineOption::Security(option.as_ref().into()))
    }

    /// Lets it write only to its volumes, mounts and tmpfs.
    #[doc(alias = "with_readonly_rootfs")]
    pub fn with_read_only_root(self) -> Self {
        self.with_option(EngineOption::ReadOnlyRoot)
    }

    /// Gives it the machine's users, on an engine that would remap them.
    #[doc(alias = "with_userns_mode")]
    pub fn with_host_user_namespace(self) -> Self {
        self.with_option(EngineOption::HostUserNamespace)
    }

    /// Says whether it sees the machine's cgroups or only its own. The default is the engine's.
    #[doc(alias = "with_cgroupns_mode")]
    pub fn with_host_cgroup_namespace(self, shared: bool) -> Self {
        self.with_option(EngineOption::HostCgroupNamespace(shared))
    }

    /// Keeps the workload's stdin open, for one that would exit at its end.
    pub fn with_open_stdin(self) -> Self {
        self.with_option(EngineOption::OpenStdin)
    }

    fn with_option(mut self, option: EngineOption) -> Self {
        self.request.spec.engine_options.push(option);
        self
    }
}
