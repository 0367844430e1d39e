//! A container's spec in the engine's words.

use std::collections::{BTreeMap, HashMap};

use bollard::models::{
    ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType, MountVolumeOptions,
    MountVolumeOptionsDriverConfig, NetworkingConfig, PortBinding,
};

use super::files::bind;
use crate::drivers::docker::network::bridge::{endpoint, network_of};
use crate::drivers::docker::{Docker, volumes};
use crate::{ContainerSpec, Port, Protocol, Tmpfs};

pub(crate) fn assignments(env: &BTreeMap<String, String>) -> Vec<String> {
    env.iter().map(|(key, value)| format!("{key}={value}")).collect()
}

impl Docker {
    pub(crate) fn body(
        &self,
        spec: &ContainerSpec,
        mut mounts: Vec<Mount>,
        host: Option<String>,
    ) -> ContainerCreateBody {
        mounts.extend(
            spec.mounts.iter().map(|it| {
                bind(it.host_path.display().to_string(), &it.guest_path, it.is_read_only)
            }),
        );
        // Under SELinux, Podman's containers could not read what is mounted.
        let security_opt =
            (self.is_podman && !mounts.is_empty()).then(|| vec!["label=disable".to_owned()]);
        mounts.extend(volumes::mounts(spec));
        let plain_tmpfs = self.is_podman.then(|| spec.tmpfs.iter().map(podman_tmpfs).collect());
        mounts.extend(spec.tmpfs.iter().filter(|_| plain_tmpfs.is_none()).map(tmpfs));
        let memory = spec.memory_limit_mb.map(|megabytes| (megabytes << 20) as i64);
        let bindings = spec.ports.iter().map(|port| {
            let host_ip = Some(self.locality.bound_to.clone());
            (
                port_key(port),
                Some(vec![PortBinding { host_ip, host_port: Some(port.host.to_string()) }]),
            )
        });
        // Without masquerading no answer finds its way back. With this, no packet leaves at all,
        // which will not do where clients are on other machines.
        let is_single_hop = spec.network_disabled && self.locality.bound_to == "127.0.0.1";
        ContainerCreateBody {
            image: Some(spec.image.clone()),
            hostname: Some(spec.name.clone()),
            labels: Some(spec.labels.clone().into_iter().collect()),
            env: Some(assignments(&spec.env)),
            // The engine spells "no entrypoint" as one empty word.
            entrypoint: (spec.entrypoint.clone())
                .map(|words| if words.is_empty() { vec![String::new()] } else { words }),
            cmd: spec.command.clone(),
            user: spec.user.clone(),
            working_dir: spec.workdir.clone(),
            exposed_ports: Some(spec.ports.iter().map(port_key).collect()),
            networking_config: spec.networks().next().map(|(name, aliases)| NetworkingConfig {
                endpoints_config: Some([(name.to_owned(), endpoint(spec, name, aliases))].into()),
            }),
            host_config: Some(HostConfig {
                network_mode: network_of(spec),
                // The engine's resolver would ask the machine's servers for it.
                dns: spec.network_disabled.then(|| vec!["127.0.0.1".to_owned()]),
                sysctls: is_single_hop.then(|| options([("net.ipv4.ip_default_ttl", "1")])),
                port_bindings: Some(bindings.collect()),
                extra_hosts: host.map(|host| vec![host]),
                mounts: Some(mounts),
                tmpfs: plain_tmpfs,
                security_opt,
                memory,
                memory_swap: memory,
                log_config: Some(self.log_config()),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    /// The engine's own default may be unreadable, or rotate after a few megabytes. Docker's
    /// `json-file` also spoils each character that lies across two pieces of a long line.
    fn log_config(&self) -> HostConfigLogConfig {
        let driver = if self.is_podman { "json-file" } else { "local" };
        HostConfigLogConfig {
            typ: Some(driver.to_owned()),
            config: Some(options([("max-size", "2g"), ("max-file", "2")])),
        }
    }
}

fn port_key(port: &Port) -> String {
    format!("{}/{}", port.guest, if port.protocol == Protocol::Udp { "udp" } else { "tcp" })
}

/// An anonymous volume in memory, because the engine's copy calls cannot see a plain tmpfs mount.
fn tmpfs(tmpfs: &Tmpfs) -> Mount {
    let flags = tmpfs_flags(tmpfs);
    Mount {
        typ: Some(MountType::VOLUME),
        target: Some(tmpfs.guest_path.clone()),
        volume_options: Some(MountVolumeOptions {
            no_copy: Some(true),
            driver_config: Some(MountVolumeOptionsDriverConfig {
                name: Some("local".to_owned()),
                options: Some(options([("type", "tmpfs"), ("device", "tmpfs"), ("o", &flags)])),
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Podman's copy calls do see a plain one, and its anonymous volumes take no options.
fn podman_tmpfs(tmpfs: &Tmpfs) -> (String, String) {
    (tmpfs.guest_path.clone(), format!("exec,notmpcopyup,{}", tmpfs_flags(tmpfs)))
}

fn tmpfs_flags(tmpfs: &Tmpfs) -> String {
    let size = tmpfs.size_mb.map(|megabytes| format!(",size={megabytes}m")).unwrap_or_default();
    format!("mode=1777{size}")
}

fn options<const N: usize>(pairs: [(&str, &str); N]) -> HashMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}
