//! The pod that stands for a container.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::gate;
use super::sidecar::{self, Reach};
use crate::drivers::kubernetes::cluster::lease::Lease;
use crate::{ContainerSpec, Failure, PullPolicy, Reference, Result};

/// The names of its containers.
pub(crate) const WORKLOAD: &str = "workload";
pub(crate) const SIDECAR: &str = "sidecar";
pub(crate) const GATE: &str = "gate";

pub(crate) struct Plan<'a> {
    pub(crate) spec: &'a ContainerSpec,
    pub(crate) lease: &'a Lease,
    pub(crate) image: &'a Reference,
    pub(crate) helper_image: &'a Reference,
    pub(crate) user: RunAs,
    /// The paths at which start-time files are mounted, and whether each is writable.
    pub(crate) copies: BTreeMap<String, bool>,
    pub(crate) is_gated: bool,
}

/// What is unset is left to the image.
#[derive(Default)]
pub(crate) struct RunAs {
    pub(crate) uid: Option<u32>,
    pub(crate) gid: Option<u32>,
}

impl Plan<'_> {
    pub(crate) fn pod(&self, reach: Reach) -> Value {
        let mut pod = bare_pod(self.lease, &self.spec.name);
        pod["metadata"]["annotations"] = json!({
            "kubectl.kubernetes.io/default-container": WORKLOAD,
            sidecar::REACH: reach,
        });
        if let Some(network) = &self.spec.network {
            pod["metadata"]["labels"]["dev.rightsize.network"] = json!(network);
        }
        let gate = self.is_gated.then(|| gate::container(self.helper_image));
        let spec = &mut pod["spec"];
        spec["shareProcessNamespace"] = json!(true);
        spec["initContainers"] = json!(gate.as_slice());
        // They start in this order, so the tools are there before the workload is.
        spec["containers"] = json!([sidecar::container(self.helper_image, reach), self.workload()]);
        spec["volumes"] = self.volumes().collect();
        pod
    }

    fn workload(&self) -> Value {
        let spec = self.spec;
        let env =
            spec.env.iter().map(|(key, value)| json!({ "name": key, "value": literal(value) }));
        // An empty `command` means the image's entrypoint.
        let (command, args) = match &spec.entrypoint {
            Some(entrypoint) if entrypoint.is_empty() => (&spec.command, &None),
            entrypoint => (entrypoint, &spec.command),
        };
        let limits = spec.memory_limit_mb.map(|size| json!({ "memory": mebibytes(size) }));
        json!({
            "name": WORKLOAD,
            "image": self.image.to_string(),
            "imagePullPolicy": match spec.pull_policy {
                PullPolicy::Missing => "IfNotPresent",
                PullPolicy::Always => "Always",
                PullPolicy::Never => "Never",
            },
            "command": literals(command.iter().flatten()),
            "args": literals(args.iter().flatten()),
            "env": env.collect::<Value>(),
            "workingDir": spec.workdir,
            "securityContext": { "runAsUser": self.user.uid, "runAsGroup": self.user.gid },
            "resources": { "limits": limits },
            "volumeMounts": self.mounts().collect::<Value>(),
        })
    }

    fn mounts(&self) -> impl Iterator<Item = Value> {
        let tmpfs = self.spec.tmpfs.iter().enumerate().map(|(index, tmpfs)| {
            json!({ "name": format!("tmpfs-{index}"), "mountPath": tmpfs.guest_path })
        });
        let copies = self.copies.iter().map(|(path, is_writable)| {
            let source = path.trim_start_matches('/');
            json!({ "name": gate::VOLUME, "subPath": source, "mountPath": path, "readOnly": !is_writable })
        });
        tmpfs.chain(copies).chain([sidecar::tools_mount()])
    }

    fn volumes(&self) -> impl Iterator<Item = Value> {
        let tmpfs = self.spec.tmpfs.iter().enumerate().map(|(index, tmpfs)| {
            let memory = json!({ "medium": "Memory", "sizeLimit": tmpfs.size_mb.map(mebibytes) });
            json!({ "name": format!("tmpfs-{index}"), "emptyDir": memory })
        });
        let files = self.is_gated.then_some(gate::VOLUME);
        tmpfs.chain(files.into_iter().chain([sidecar::VOLUME]).map(scratch_volume))
    }
}

/// A pod that runs once, is told nothing of the cluster, and goes at once when it is deleted.
pub(crate) fn bare_pod(lease: &Lease, name: &str) -> Value {
    json!({
        "metadata": lease.owned(name),
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
        },
    })
}

/// A container of ours, which runs a script as root with one volume at `/<its name>`.
pub(crate) fn helper(name: &str, image: &Reference, script: &str, volume: &str) -> Value {
    json!({
        "name": name,
        "image": image.to_string(),
        "imagePullPolicy": "IfNotPresent",
        "command": literals(["sh", "-c", script]),
        "securityContext": { "runAsUser": 0, "runAsGroup": 0 },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{ "name": volume, "mountPath": format!("/{volume}") }],
    })
}

pub(crate) fn scratch_volume(name: &str) -> Value {
    json!({ "name": name, "emptyDir": {} })
}

pub(crate) fn check_command(spec: &ContainerSpec) -> Result<()> {
    if spec.entrypoint.as_ref().is_some_and(Vec::is_empty) && spec.command.iter().all(Vec::is_empty)
    {
        return Err(Failure::unsupported("an empty entrypoint without a command")
            .with_hint("add `with_command`"));
    }
    Ok(())
}

/// Kubernetes expands `$(NAME)` in commands and variables.
fn literal(text: impl AsRef<str>) -> String {
    text.as_ref().replace('$', "$$")
}

pub(crate) fn literals(words: impl IntoIterator<Item: AsRef<str>>) -> Value {
    words.into_iter().map(literal).collect()
}

fn mebibytes(count: u64) -> String {
    format!("{count}Mi")
}
