//! What this machine offers containers, found once.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::ids::Ids;
use super::{apparmor, cgroup};
use crate::{Failure, Result};

/// The first with overlay mounts in user namespaces.
const OLDEST_KERNEL: (u32, u32) = (5, 11);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Machine {
    pub(super) ids: Ids,
    /// The program that carries outgoing connections, or why there can be none.
    pub(super) pasta: Result<PathBuf, String>,
    /// Where memory limits can be set.
    pub(super) cgroups: Option<cgroup::Parent>,
    /// The paths to which one of its AppArmor profiles would attach.
    pub(super) confined_programs: Vec<PathBuf>,
}

impl Machine {
    pub(super) fn detect() -> Result<Self> {
        let system = rustix::system::uname();
        let release = system.release().to_string_lossy();
        let mut numbers = release.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
        if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST_KERNEL {
            let (major, minor) = OLDEST_KERNEL;
            return Err(Failure::other(format!("Linux {release} is older than {major}.{minor}"))
                .with_hint("use a newer kernel, or `RIGHTSIZE_BACKEND=docker`"));
        }
        Ok(Self {
            ids: Ids::detect(),
            pasta: find_pasta(),
            cgroups: cgroup::Parent::detect(),
            confined_programs: apparmor::confined_programs(),
        })
    }
}

/// Stands for the running kernel and this process's view of its mounts.
pub(super) fn place() -> String {
    format!("{} {}", boot_id(), fs::read_link("/proc/self/ns/mnt").unwrap_or_default().display())
}

pub(super) fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

fn find_pasta() -> Result<PathBuf, String> {
    let pasta = find_program("pasta").ok_or("`pasta` (package `passt`) is not installed")?;
    match File::options().read(true).write(true).open("/dev/net/tun") {
        Ok(_) => Ok(pasta),
        Err(error) => Err(format!("`pasta` needs `/dev/net/tun`: {error}")),
    }
}

pub(super) fn find_program(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| directory.join(name))
        .find(|path| path.is_absolute() && path.is_file() && access(path, Access::EXEC_OK).is_ok())
}

/// Adds the likely cause of a refusal to make or use namespaces.
pub(super) fn explain_refusal(failure: Failure) -> Failure {
    const SWITCHES: [(&str, &str, &str); 3] = [
        ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
        ("kernel.unprivileged_userns_clone", "0", "1"),
        ("user.max_user_namespaces", "0", "16384"),
    ];
    if failure.hint.is_some() {
        return failure;
    }
    let closed = SWITCHES.iter().find(|(name, closed, _)| {
        let value = fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")));
        value.is_ok_and(|value| value.trim() == *closed)
    });
    failure.with_hint(match closed {
        Some((name, _, open)) => format!(
            "this machine forbids user namespaces; allow them with `sudo sysctl {name}={open}`, \
             or use `RIGHTSIZE_BACKEND=docker`"
        ),
        None => "a sandbox forbids user namespaces, as Docker's default seccomp profile does; \
                 run that container with `--privileged`, or use `RIGHTSIZE_BACKEND=docker`"
            .to_owned(),
    })
}
