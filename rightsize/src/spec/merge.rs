//! A user's settings over a module's defaults: single values replace, and lists are added to.

use super::{Caching, ImageChoice, Limits, Networking, Ports, Spec, Storage, Workload};

impl Spec {
    pub(crate) fn over(self, defaults: Self) -> Self {
        Self {
            image: self.image.over(defaults.image),
            workload: self.workload.over(defaults.workload),
            ports: self.ports.over(defaults.ports),
            networking: self.networking.over(defaults.networking),
            storage: self.storage.over(defaults.storage),
            limits: self.limits.over(defaults.limits),
            engine_options: [defaults.engine_options, self.engine_options].concat(),
            requires_isolation: self.requires_isolation || defaults.requires_isolation,
            startup_timeout: self.startup_timeout.or(defaults.startup_timeout),
            may_complete: self.may_complete || defaults.may_complete,
            display_name: self.display_name.or(defaults.display_name),
            caching: self.caching.over(defaults.caching),
        }
    }
}

impl ImageChoice {
    fn over(self, defaults: Self) -> Self {
        Self {
            image: self.image.or(defaults.image),
            platform: self.platform.or(defaults.platform),
            pull_policy: self.pull_policy.or(defaults.pull_policy),
        }
    }
}

impl Workload {
    fn over(self, defaults: Self) -> Self {
        Self {
            env: defaults.env.into_iter().chain(self.env).collect(),
            entrypoint: self.entrypoint.or(defaults.entrypoint),
            command: self.command.or(defaults.command),
            user: self.user.or(defaults.user),
            workdir: self.workdir.or(defaults.workdir),
        }
    }
}

impl Ports {
    fn over(self, defaults: Self) -> Self {
        Self {
            // An HTTP wait goes to the first, and a user who exposes a port means that one.
            tcp: [self.tcp, defaults.tcp].concat(),
            udp: [defaults.udp, self.udp].concat(),
            fixed: defaults.fixed.into_iter().chain(self.fixed).collect(),
            fixed_udp: defaults.fixed_udp.into_iter().chain(self.fixed_udp).collect(),
        }
    }
}

impl Networking {
    fn over(self, defaults: Self) -> Self {
        Self {
            network: self.network.or(defaults.network),
            aliases: [defaults.aliases, self.aliases].concat(),
            extra_networks: [defaults.extra_networks, self.extra_networks].concat(),
            addresses: [defaults.addresses, self.addresses].concat(),
            host_access: [defaults.host_access, self.host_access].concat(),
            is_disabled: self.is_disabled || defaults.is_disabled,
        }
    }
}

impl Storage {
    fn over(self, defaults: Self) -> Self {
        Self {
            copies: [defaults.copies, self.copies].concat(),
            mounts: [defaults.mounts, self.mounts].concat(),
            volumes: [defaults.volumes, self.volumes].concat(),
            anonymous_volumes: [defaults.anonymous_volumes, self.anonymous_volumes].concat(),
            tmpfs: [defaults.tmpfs, self.tmpfs].concat(),
            unsynced_volumes: self.unsynced_volumes || defaults.unsynced_volumes,
        }
    }
}

impl Limits {
    fn over(self, defaults: Self) -> Self {
        Self {
            memory_mb: self.memory_mb.or(defaults.memory_mb),
            disk_mb: self.disk_mb.or(defaults.disk_mb),
            tmpfs_root_mb: self.tmpfs_root_mb.or(defaults.tmpfs_root_mb),
        }
    }
}

impl Caching {
    fn over(self, defaults: Self) -> Self {
        Self {
            reuse: self.reuse || defaults.reuse,
            warm_directories: [defaults.warm_directories, self.warm_directories].concat(),
            warm_signal: self.warm_signal.or(defaults.warm_signal),
            allows_layer: self.allows_layer || defaults.allows_layer,
            seed_keys: [defaults.seed_keys, self.seed_keys].concat(),
            module_identity: self.module_identity.or(defaults.module_identity),
        }
    }
}
