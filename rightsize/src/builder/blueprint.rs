use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rightsize_backends::{EngineOption, Mount, Tmpfs};

use crate::connection::Connection;
use crate::image::{Demand, Resolved};
use crate::settings::settings;
use crate::{
    Container, ContainerBuilder, Error, Files, Image, MappedPorts, Network, PullPolicy, Result,
    Wait,
};

pub(crate) type WithPorts =
    Arc<dyn Fn(ContainerBuilder, &MappedPorts) -> ContainerBuilder + Send + Sync>;

/// A builder's settings, as the user gave them.
#[derive(Clone, Default)]
pub(crate) struct Blueprint {
    pub(crate) image: Option<Image>,
    pub(crate) platform: Option<String>,
    pub(crate) pull_policy: Option<PullPolicy>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) entrypoint: Option<Vec<String>>,
    pub(crate) command: Option<Vec<String>>,
    pub(crate) user: Option<String>,
    pub(crate) workdir: Option<String>,
    pub(crate) tcp_ports: Vec<u16>,
    /// The host port of each TCP port whose user has chosen one.
    pub(crate) fixed_ports: BTreeMap<u16, u16>,
    pub(crate) udp_ports: Vec<u16>,
    pub(crate) network: Option<Network>,
    pub(crate) aliases: Vec<String>,
    pub(crate) copies: Vec<(String, Files)>,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) tmpfs: Vec<Tmpfs>,
    pub(crate) host_access: Vec<u16>,
    pub(crate) memory_limit_mb: Option<u64>,
    pub(crate) disk_limit_mb: Option<u64>,
    pub(crate) tmpfs_root_mb: Option<u64>,
    pub(crate) network_disabled: bool,
    pub(crate) engine_options: Vec<EngineOption>,
    pub(crate) waits: Vec<Wait>,
    pub(crate) startup_timeout: Option<Duration>,
    pub(crate) reuse: bool,
    pub(crate) isolated: bool,
    pub(crate) seed_key: Option<String>,
    pub(crate) warm_directories: Vec<String>,
    /// Tells the files of a warm state that its server can do without.
    pub(crate) is_dispensable: Option<fn(&Path) -> bool>,
    /// Tells whether all that the seeds have done is in the server's files.
    pub(crate) is_all_on_disk: Option<fn(Container) -> BoxFuture<'static, bool>>,
    pub(crate) with_ports: Vec<WithPorts>,
    /// A built-in module's last word, for defaults that depend on the user's settings.
    pub(crate) adjust: Option<fn(&mut Self)>,
    /// Refuses settings that a built-in module's image would misread.
    pub(crate) check: Option<fn(&Self) -> Result<()>>,
    pub(crate) module_identity: Option<String>,
    pub(crate) seeded: bool,
}

impl Blueprint {
    /// These settings on top of a module's defaults.
    pub(super) fn over(self, defaults: Self) -> Self {
        Self {
            image: self.image.or(defaults.image),
            platform: self.platform.or(defaults.platform),
            pull_policy: self.pull_policy.or(defaults.pull_policy),
            env: defaults.env.into_iter().chain(self.env).collect(),
            entrypoint: self.entrypoint.or(defaults.entrypoint),
            command: self.command.or(defaults.command),
            user: self.user.or(defaults.user),
            workdir: self.workdir.or(defaults.workdir),
            tcp_ports: [defaults.tcp_ports, self.tcp_ports].concat(),
            fixed_ports: defaults.fixed_ports.into_iter().chain(self.fixed_ports).collect(),
            udp_ports: [defaults.udp_ports, self.udp_ports].concat(),
            network: self.network.or(defaults.network),
            aliases: [defaults.aliases, self.aliases].concat(),
            copies: [defaults.copies, self.copies].concat(),
            mounts: [defaults.mounts, self.mounts].concat(),
            tmpfs: [defaults.tmpfs, self.tmpfs].concat(),
            host_access: [defaults.host_access, self.host_access].concat(),
            memory_limit_mb: self.memory_limit_mb.or(defaults.memory_limit_mb),
            disk_limit_mb: self.disk_limit_mb.or(defaults.disk_limit_mb),
            tmpfs_root_mb: self.tmpfs_root_mb.or(defaults.tmpfs_root_mb),
            network_disabled: self.network_disabled || defaults.network_disabled,
            engine_options: [defaults.engine_options, self.engine_options].concat(),
            waits: [defaults.waits, self.waits].concat(),
            startup_timeout: self.startup_timeout.or(defaults.startup_timeout),
            reuse: self.reuse || defaults.reuse,
            isolated: self.isolated || defaults.isolated,
            seed_key: self.seed_key.or(defaults.seed_key),
            warm_directories: [defaults.warm_directories, self.warm_directories].concat(),
            is_dispensable: defaults.is_dispensable,
            is_all_on_disk: defaults.is_all_on_disk,
            with_ports: [defaults.with_ports, self.with_ports].concat(),
            adjust: defaults.adjust,
            check: defaults.check,
            module_identity: None,
            seeded: false,
        }
    }

    pub(crate) fn image(&self) -> Result<&Image> {
        self.image
            .as_ref()
            .ok_or_else(|| Error::invalid("the container has no image", "call `with_image`"))
    }

    pub(crate) fn demand(&self) -> Result<Demand> {
        let platform =
            self.platform.as_deref().map(str::parse).transpose().map_err(Error::refused)?;
        Ok(Demand { platform, policy: self.pull_policy.unwrap_or(settings().pull) })
    }

    /// Pulls, builds or loads its image, unless the backend has it.
    pub(crate) async fn resolve_image(&self, connection: &'static Connection) -> Result<Resolved> {
        self.image()?.resolve(connection, self.demand()?).await
    }

    /// Whether a closure shapes its state that no key stands for.
    pub(crate) fn has_unkeyed_seed(&self) -> bool {
        self.seeded && self.seed_key.is_none()
    }

    /// With the settings that depend on its host ports.
    pub(crate) fn knowing(&self, ports: &MappedPorts) -> Result<Self> {
        if self.with_ports.is_empty() {
            return Ok(self.clone());
        }
        let builder = ContainerBuilder { blueprint: self.clone(), ..Default::default() };
        let blueprint = self.with_ports.iter().fold(builder, |it, set| set(it, ports)).blueprint;
        if (&blueprint.tcp_ports, &blueprint.udp_ports) != (&self.tcp_ports, &self.udp_ports) {
            let problem = "a port is exposed after the host ports have been chosen";
            return Err(Error::invalid(problem, "expose it outside `with_mapped_ports`"));
        }
        blueprint.validated()
    }
}
