//! What only an image's own files can tell: the ids of a named user, and which directories it has.
//!
//! A pod's user and mounts are fixed when it is created, so an earlier pod goes and looks.

use std::collections::HashSet;

use futures_util::TryStreamExt;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::drivers::kubernetes::cluster::api::Kind;
use crate::drivers::kubernetes::cluster::lease::Lease;
use crate::drivers::kubernetes::pod::manifest::{self, GATE, RunAs, WORKLOAD};
use crate::drivers::kubernetes::pod::sidecar::{self, BUSYBOX};
use crate::drivers::kubernetes::{Kubernetes, logs};
use crate::oci::user::User;
use crate::{ContainerSpec, Failure, FailureKind, LogRange, Reference, Result};

/// Prints the two tables of accounts, and ends each with a NUL.
pub(crate) const PRINT_ACCOUNTS: &str = r#"for table in passwd group; do /.rightsize/busybox cat /etc/$table 2>/dev/null; printf '\0'; done"#;

const PRINT_DIRECTORIES: &str = r#"for path; do [ ! -d "$path" ] || printf '%s\0' "$path"; done"#;

/// Ends a report. Before 1.6.22, containerd can lose the last output of a container.
const END: &str = "end-of-survey";

#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) user: RunAs,
    /// Those that were asked about and exist.
    pub(crate) directories: HashSet<String>,
}

impl Kubernetes {
    pub(crate) async fn survey(
        &self,
        spec: &ContainerSpec,
        image: &Reference,
        lease: &Lease,
        directories: &[&str],
    ) -> Result<Survey> {
        let user = spec.user.as_deref().unwrap_or_default();
        let numbers = numeric(user);
        if directories.is_empty()
            && let Some(user) = numbers
        {
            return Ok(Survey { user, ..Survey::default() });
        }
        let name = format!("{}-survey", spec.name);
        let report = self.look_into(image, &name, lease, directories).await;
        self.api.delete(Kind::Pod, &name).await?;
        let report = report?;
        let mut fields = report.split_terminator('\0');
        let [passwd, groups] = [(); 2].map(|()| fields.next().unwrap_or_default());
        let user = match numbers {
            Some(numbers) => numbers,
            None => User::resolve(user, passwd, groups)
                .map(|user| RunAs { uid: Some(user.uid), gid: Some(user.gid) })?,
        };
        Ok(Survey { user, directories: fields.map(String::from).collect() })
    }

    async fn look_into(
        &self,
        image: &Reference,
        name: &str,
        lease: &Lease,
        directories: &[&str],
    ) -> Result<String> {
        let script = format!("{PRINT_ACCOUNTS}; {PRINT_DIRECTORIES}; echo {END}");
        let helper_image = &self.settings.helper_image;
        let lender = manifest::helper(GATE, helper_image, sidecar::LEND_BUSYBOX, sidecar::VOLUME);
        let mut pod = manifest::bare_pod(lease, name);
        pod["spec"]["volumes"] = json!([manifest::scratch_volume(sidecar::VOLUME)]);
        pod["spec"]["initContainers"] = json!([lender]);
        pod["spec"]["containers"] = json!([{
            "name": WORKLOAD,
            "image": image.to_string(),
            "imagePullPolicy": "IfNotPresent",
            "command": manifest::literals([BUSYBOX, "sh", "-c", &script, "sh"]),
            "args": manifest::literals(directories),
            "securityContext": { "runAsUser": 0 },
            "volumeMounts": [sidecar::tools_mount()],
        }]);
        self.api.create::<IgnoredAny>(Kind::Pod, pod).await?;
        let exit = self.await_stage(name, |pod| pod.exit().is_some()).await?.exit();
        let output = logs::stream(&self.api, name, LogRange::All).await?;
        let output: Vec<u8> = output.map_ok(|(_, bytes)| Vec::from(bytes)).try_concat().await?;
        let output = String::from_utf8_lossy(&output);
        if exit.is_none_or(|exit| exit.code != 0) {
            return Err(Failure::other(format!("cannot look into the image: {}", output.trim())));
        }
        let cut_short = "cannot look into the image: the node has lost a pod's output";
        let report = output.trim_end().strip_suffix(END).map(str::to_owned);
        report.ok_or_else(|| Failure::new(FailureKind::Transient, cut_short))
    }
}

/// `None` if the user or the group is a name.
fn numeric(user: &str) -> Option<RunAs> {
    let (uid, gid) = user.split_once(':').unwrap_or((user, ""));
    let id = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    Some(RunAs { uid: id(uid)?, gid: id(gid)? })
}
