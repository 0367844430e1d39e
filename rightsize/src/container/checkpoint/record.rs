//! What is known of a checkpoint, in the format that all rightsize libraries share.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rightsize_backends::Protocol;
use serde::{Deserialize, Serialize};

use crate::container::Instance;
use crate::spec::{Spec, Workload};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    pub(super) name: Option<String>,
    #[serde(rename = "ref")]
    pub(super) reference: String,
    pub(super) backend: String,
    pub(super) created_iso: String,
    pub(super) spec: Inherited,
}

/// The settings that a restore inherits. The first four are always written, nulls included.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Inherited {
    pub(super) env: BTreeMap<String, String>,
    command: Option<Vec<String>>,
    exposed_ports: Vec<u16>,
    memory_limit_mb: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    exposed_udp_ports: Vec<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entrypoint: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workdir: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) healthcheck: Vec<String>,
}

impl Record {
    /// Without a reference yet.
    pub(super) fn of(instance: &Instance, name: Option<String>) -> Self {
        let spec = &instance.spec;
        let ports = |protocol| {
            spec.ports.iter().filter(|it| it.protocol == protocol).map(|it| it.guest).collect()
        };
        Self {
            name,
            reference: String::new(),
            backend: instance.connection.name.to_owned(),
            created_iso: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            spec: Inherited {
                env: spec.env.clone(),
                command: spec.command.clone(),
                exposed_ports: ports(Protocol::Tcp),
                memory_limit_mb: spec.memory_limit_mb,
                exposed_udp_ports: ports(Protocol::Udp),
                entrypoint: spec.entrypoint.clone(),
                user: spec.user.clone(),
                workdir: spec.workdir.clone(),
                healthcheck: instance.readiness.healthcheck.clone(),
            },
        }
    }
}

impl Inherited {
    pub(super) fn apply_to(&self, spec: &mut Spec) {
        let inherited = self.clone();
        let Workload { env, entrypoint, command, user, workdir } = &mut spec.workload;
        *env = inherited.env.into_iter().chain(std::mem::take(env)).collect();
        *entrypoint = entrypoint.take().or(inherited.entrypoint);
        *command = command.take().or(inherited.command);
        *user = user.take().or(inherited.user);
        *workdir = workdir.take().or(inherited.workdir);
        spec.ports.tcp.extend(inherited.exposed_ports);
        spec.ports.udp.extend(inherited.exposed_udp_ports);
        spec.limits.memory_mb = spec.limits.memory_mb.or(inherited.memory_limit_mb);
    }
}
