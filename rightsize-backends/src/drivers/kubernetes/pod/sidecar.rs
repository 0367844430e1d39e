//! The BusyBox container beside each workload. It shares the workload's processes and network, and
//! lends it a copy of BusyBox, so that an image needs no tools of its own.

use serde::Serialize;
use serde_json::{Value, json};

use super::manifest::{self, SIDECAR, WORKLOAD};
use super::status::Pod;
use crate::drivers::kubernetes::exec::command::Command;
use crate::{Reference, Signal};

pub(crate) const VOLUME: &str = "tools";
/// That volume and the BusyBox in it, as the workload sees them.
pub(crate) const TOOLS: &str = "/.rightsize";
pub(crate) const BUSYBOX: &str = "/.rightsize/busybox";

pub(crate) const LEND_BUSYBOX: &str = "cp /bin/busybox /tools";

/// What it takes to enter the root of another user's process.
pub(crate) const PRIVILEGE: &str = "SYS_PTRACE";
/// The annotation that holds a pod's [`Reach`].
pub(crate) const REACH: &str = "dev.rightsize.sidecar-reach";

/// What a script of [`with_workload`] says where there is none.
pub(crate) const NO_WORKLOAD: &str = "rightsize: the workload has exited";

/// Whose files the sidecar may work on.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) enum Reach {
    Workload,
    Itself,
}

pub(crate) fn container(image: &Reference, reach: Reach) -> Value {
    // The node would give a workload that ignores its stop signal two more seconds.
    let script = format!("{LEND_BUSYBOX} || exit; trap 'kill -9 -1' TERM; sleep 2147483647 & wait");
    let mut container = manifest::helper(SIDECAR, image, &script, VOLUME);
    if reach == Reach::Workload {
        container["securityContext"]["capabilities"] = json!({ "add": [PRIVILEGE] });
    }
    container
}

pub(crate) fn tools_mount() -> Value {
    json!({ "name": VOLUME, "mountPath": TOOLS })
}

/// Runs an applet among the workload's files: as root, or else as the container's user.
pub(crate) fn as_root(pod: &Pod, applet: &[&str]) -> Command {
    let name = &pod.metadata.name;
    if pod.metadata.annotations.get(REACH).is_some_and(|reach| json!(Reach::Workload) == **reach) {
        with_workload(name, &format!(r#"exec chroot /proc/$workload/root {BUSYBOX} "$@""#))
            .args(applet)
    } else {
        in_workload(name, applet)
    }
}

/// Runs an applet in the workload's container.
pub(crate) fn in_workload(pod: &str, applet: &[&str]) -> Command {
    Command::new(pod, WORKLOAD, [BUSYBOX]).args(applet)
}

pub(crate) fn signal(pod: &str, signal: Signal) -> Command {
    with_workload(pod, &format!("kill -{} $workload", signal as i32))
}

/// Runs a script in which `$workload` is the id of the oldest process that has the tools mounted.
fn with_workload(pod: &str, script: &str) -> Command {
    let script = format!(
        r#"workload=$(grep -ls ' {TOOLS} ' /proc/[0-9]*/mountinfo | cut -d/ -f3 | sort -n | head -n1)
        [ "$workload" ] || {{ printf '{NO_WORKLOAD}' >&2; exit 1; }}
        {script}"#
    );
    Command::script(pod, SIDECAR, &script)
}
