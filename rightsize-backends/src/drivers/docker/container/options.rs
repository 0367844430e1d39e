use std::fmt::Display;

use bollard::models::{
    ContainerCreateBody, HostConfig, HostConfigCgroupnsModeEnum as Cgroupns, Mount, MountType,
    ResourcesUlimits,
};

use crate::EngineOption;

pub(crate) fn apply(mut body: ContainerCreateBody, option: &EngineOption) -> ContainerCreateBody {
    let host = body.host_config.get_or_insert_default();
    let add = |list: &mut Option<Vec<String>>, item| list.get_or_insert_default().push(item);
    match option.clone() {
        EngineOption::Label(key, value) => {
            _ = body.labels.get_or_insert_default().insert(key, value)
        }
        EngineOption::Hostname(name) => body.hostname = Some(name),
        EngineOption::Host(name, address) => set_host(host, &name, address),
        EngineOption::HostGateway(name) => set_host(host, &name, "host-gateway"),
        EngineOption::Ulimit(name, soft, hard) => {
            let (limits, name) = (host.ulimits.get_or_insert_default(), Some(name));
            limits.retain(|limit| limit.name != name);
            limits.push(ResourcesUlimits { name, soft: Some(soft), hard: Some(hard) });
        }
        EngineOption::ShmSize(megabytes) => host.shm_size = Some((megabytes << 20) as i64),
        EngineOption::Volume(name, guest_path) => {
            let (typ, target) = (Some(MountType::VOLUME), Some(guest_path));
            let mounts = host.mounts.get_or_insert_default();
            mounts.retain(|mount| mount.target != target);
            mounts.push(Mount { typ, source: Some(name), target, ..Default::default() });
        }
        EngineOption::Privileged => host.privileged = Some(true),
        EngineOption::AddCapability(name) => add(&mut host.cap_add, name),
        EngineOption::DropCapability(name) => add(&mut host.cap_drop, name),
        EngineOption::Security(option) => add(&mut host.security_opt, option),
        EngineOption::ReadOnlyRoot => host.readonly_rootfs = Some(true),
        EngineOption::HostUserNamespace => host.userns_mode = Some("host".to_owned()),
        EngineOption::HostCgroupNamespace(true) => host.cgroupns_mode = Some(Cgroupns::HOST),
        EngineOption::HostCgroupNamespace(false) => host.cgroupns_mode = Some(Cgroupns::PRIVATE),
        EngineOption::OpenStdin => body.open_stdin = Some(true),
        EngineOption::Init => host.init = Some(true),
        EngineOption::Sysctl(name, value) => {
            _ = host.sysctls.get_or_insert_default().insert(name, value)
        }
    }
    body
}

fn set_host(host: &mut HostConfig, name: &str, address: impl Display) {
    let hosts = host.extra_hosts.get_or_insert_default();
    hosts.retain(|entry| !entry.starts_with(&format!("{name}:")));
    hosts.push(format!("{name}:{address}"));
}
