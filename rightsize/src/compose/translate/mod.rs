//! From the services of a project to builders. Each key is honoured or refused before anything starts.

mod addresses;
mod files;
mod image;
mod keys;
mod names;
mod ports;
mod readiness;
mod volumes;
mod workload;

use std::collections::BTreeSet;

use self::names::Names;
pub(super) use self::readiness::{HealthCheck, Readiness, Restart};
use self::volumes::Volumes;
use super::ComposeBuilder;
use super::reader::{Node, Project};
use crate::{Capabilities, ContainerBuilder, Error, Network, Result, Volume};

/// A stack that is ready to be started.
pub(super) struct Plan {
    pub(super) services: Vec<Service>,
    /// The default one is first.
    pub(super) networks: Vec<Network>,
    /// Those among them that may have to wait for their subnets, in the order in which to create them.
    pub(super) networks_in_subnets: Vec<Network>,
    pub(super) volumes: Vec<Volume>,
    pub(super) can: Capabilities,
}

pub(super) struct Service {
    pub(super) name: String,
    /// Its file and line.
    pub(super) place: String,
    /// With the user's changes, but without the waits that `readiness` stands for.
    pub(super) builder: ContainerBuilder,
    /// Each with whether it must be ready, and not only started.
    pub(super) dependencies: Vec<(String, bool)>,
    pub(super) readiness: Readiness,
    pub(super) restart: Restart,
}

/// The backend's name, and what it can do.
pub(super) type Backend = (&'static str, Capabilities);

impl Plan {
    pub(super) fn of(project: &Project, wishes: &ComposeBuilder, backend: Backend) -> Result<Self> {
        let to_start: Vec<_> =
            project.services().filter(|(_, service)| keys::replicas(service) != 0).collect();
        if to_start.is_empty() {
            let hint = "check `only_services`, or turn a profile on with `with_profile`";
            return Err(Error::invalid("the Compose file has no service to start", hint));
        }
        for (_, service) in &to_start {
            keys::check(service, backend)?;
        }
        let (_, can) = backend;
        let names = Names::of(project, &to_start, backend)?;
        let mut volumes = Volumes::of(project, &to_start, backend);
        let conditions = conditions(&to_start);

        let mut services = Vec::new();
        for &(name, service) in &to_start {
            let changes = wishes.changes.get(name).cloned().unwrap_or_default();
            let mut builder =
                workload::apply(ContainerBuilder::default(), service)?.with_display_name(name);
            if changes.image().is_none() {
                builder = image::apply(builder, project, service)?;
            }
            builder = files::apply(builder, project, service)?;
            builder = volumes.apply(builder, service)?;
            builder = names.apply(builder, name, service, backend)?;
            builder = ports::apply(builder, service, wishes.keeps_host_ports, backend)?;
            let readiness =
                Readiness::of(service, |condition| conditions.contains(&(name, condition)));
            if readiness.may_complete {
                builder = builder.allow_completion();
            }
            let builder = changes.clone().with_defaults(builder);
            if !wishes.keeps_host_ports {
                ports::check_not_advertised(&builder, &changes, service)?;
            }
            let needs_ready =
                |dependency: &Node| dependency.text_of("condition") != Some("service_started");
            services.push(Service {
                name: name.to_owned(),
                place: service.place.file_and_line(),
                builder,
                dependencies: service
                    .entries_of("depends_on")
                    .map(|(other, it)| (other.to_owned(), needs_ready(it)))
                    .collect(),
                readiness,
                restart: Restart::of(service)?,
            });
        }
        Ok(Self {
            services,
            networks_in_subnets: names.in_subnets(),
            networks: names.into_networks(),
            volumes: volumes.into_shared(),
            can,
        })
    }
}

/// A service without its place in the stack.
pub(super) fn alone(project: &Project, service: &Node) -> Result<ContainerBuilder> {
    keys::check_alone(service)?;
    let builder = workload::apply(ContainerBuilder::default(), service)?;
    let builder = image::apply(builder, project, service)?;
    volumes::copy_folders(files::apply(builder, project, service)?, service)
}

/// Each service that another depends on, with what that waits for.
fn conditions<'a>(services: &[(&str, &'a Node)]) -> BTreeSet<(&'a str, &'a str)> {
    let dependencies = services.iter().flat_map(|(_, service)| service.entries_of("depends_on"));
    dependencies
        .filter_map(|(name, dependency)| Some((name, dependency.text_of("condition")?)))
        .collect()
}

/// The least that holds so many bytes.
fn megabytes(bytes: i64) -> u64 {
    bytes.unsigned_abs().div_ceil(1 << 20)
}
