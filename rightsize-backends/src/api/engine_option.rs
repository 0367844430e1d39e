use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// A setting that only a container engine has, as the flag of `docker run` that it names.
///
/// A driver sees these only if it claims [`engine_options`](crate::Capabilities::engine_options).
/// One that claims [`shm_size`](crate::Capabilities::shm_size), [`init`](crate::Capabilities::init) or
/// [`host_names`](crate::Capabilities::host_names) sees those options too.
/// Of two that set the same thing, the later wins.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum EngineOption {
    /// `--label`, with its key and value.
    Label(String, String),
    /// `--hostname`
    Hostname(String),
    /// `--add-host`
    Host(String, IpAddr),
    /// `--ulimit`, with its name and its soft and hard limits.
    Ulimit(String, i64, i64),
    /// `--shm-size`, in megabytes.
    ShmSize(u64),
    /// `--volume`, with the name of one of the engine's volumes and its path in the guest.
    Volume(String, String),
    /// `--privileged`
    Privileged,
    /// `--cap-add`
    AddCapability(String),
    /// `--cap-drop`
    DropCapability(String),
    /// `--security-opt`
    Security(String),
    /// `--read-only`
    ReadOnlyRoot,
    /// `--userns=host`
    HostUserNamespace,
    /// `--cgroupns=host` if true, and `--cgroupns=private` if not.
    HostCgroupNamespace(bool),
    /// `--interactive`
    OpenStdin,
    /// `--add-host`, with this name for `host-gateway`.
    HostGateway(String),
    /// `--init`
    Init,
    /// `--sysctl`, with its name and value.
    Sysctl(String, String),
}
