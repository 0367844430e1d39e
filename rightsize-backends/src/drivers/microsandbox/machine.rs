//! Whether this machine can run microVMs.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::ErrorKind;

use crate::{Failure, Result};

const ENABLE: &str = "enable virtualisation in the firmware or, in a virtual machine, nested \
                      virtualisation; or choose another backend with `RIGHTSIZE_BACKEND`";

pub(super) fn check() -> Result<()> {
    // Some hosts serve `/dev/kvm` in software. A boot then hangs for half a minute, and fails.
    if ARCH == "x86_64" && fs::read_to_string("/proc/cpuinfo").is_ok_and(|it| !virtualises(&it)) {
        let message = "this machine cannot run microVMs: its processor has neither `vmx` nor `svm`";
        return Err(Failure::other(message).with_hint(ENABLE));
    }
    File::options().read(true).write(true).open("/dev/kvm").map(drop).map_err(|error| {
        let failure =
            Failure::other(format!("this machine cannot run microVMs: `/dev/kvm`: {error}"));
        failure.with_hint(match error.kind() {
            ErrorKind::PermissionDenied => "add this user to the group `kvm`, and log in again",
            _ => "load the kernel's `kvm` module or, in a container, pass `--device /dev/kvm`",
        })
    })
}

fn virtualises(cpuinfo: &str) -> bool {
    let flags = cpuinfo.lines().find(|line| line.starts_with("flags")).unwrap_or_default();
    flags.split_whitespace().any(|flag| matches!(flag, "vmx" | "svm"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_processors_own_flags_count() {
        assert!(virtualises("model\t: 1\nflags\t\t: fpu vmx sse\nvmx flags\t: ept\n"));
        assert!(virtualises("flags\t\t: fpu svm"));
        assert!(!virtualises("model name\t: svm\nflags\t\t: fpu svm_lock hypervisor\n"));
    }
}
