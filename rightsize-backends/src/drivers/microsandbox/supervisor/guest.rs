//! What the driver asks of the guest's kernel, through its files.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use crate::ContainerSpec;
use crate::drivers::microsandbox::agent::Agent;
use crate::host::scale_timeout;
use crate::oci::config::Config;

/// The agent puts every process that it starts here.
const CGROUP: &str = "/sys/fs/cgroup/microsandbox-workload";
/// Core files are named `<process>.<signal>` here, since the agent tells no process's fatal signal.
const CORES: &str = "/dev/.rightsize-cores";
const LONGEST_DEATH: Duration = Duration::from_secs(30);

pub(super) fn prepare(guest: &mut Agent, spec: &ContainerSpec, config: &Config) -> io::Result<()> {
    // Without this file the agent can run nothing, not even as root.
    if guest.symlink_metadata("/etc/passwd").is_err() {
        guest.write("/etc/passwd", io::empty())?;
    }
    guest.create_dir_all(CORES, Some(0o1777))?;
    guest.write("/proc/sys/kernel/core_pattern", format!("{CORES}/%p.%s").as_bytes())?;
    // Also without a limit, since only this counts what is killed for lack of memory.
    guest.write("/sys/fs/cgroup/cgroup.subtree_control", &b"+memory"[..])?;
    if let Some(megabytes) = spec.memory_limit_mb {
        guest.write(&format!("{CGROUP}/memory.max"), format!("{megabytes}M").as_bytes())?;
    }
    let directories = config.volumes.keys().map(String::as_str).chain([config.workdir()]);
    directories.filter(|it| *it != "/").try_for_each(|it| guest.create_dir_all(it, None))
}

pub(super) fn has_ended(guest: &mut Agent, process: u32) -> io::Result<bool> {
    match guest.symlink_metadata(&format!("/proc/{process}")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        found => found.map(|_| false),
    }
}

/// Kills every process but the agent, and waits until they are gone.
pub(super) fn kill_all(guest: &mut Agent) -> io::Result<()> {
    guest.write(&format!("{CGROUP}/cgroup.kill"), &b"1"[..])?;
    let began = Instant::now();
    while guest.read_to_string(&format!("{CGROUP}/cgroup.events"))?.contains("populated 1") {
        if began.elapsed() > scale_timeout(LONGEST_DEATH) {
            return Err(io::Error::other("a process in the guest does not die"));
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// How many processes the kernel has killed for lack of memory.
pub(super) fn memory_kills(guest: &mut Agent) -> u64 {
    let counters = guest.read_to_string(&format!("{CGROUP}/memory.events")).unwrap_or_default();
    counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
}

/// The signal that killed a process, if it is one that dumps core, as a crash's does.
pub(crate) fn fatal_signal(guest: &mut Agent, process: u32) -> Option<i32> {
    let prefix = format!("{CORES}/{process}.");
    guest.read_dir(CORES).ok()?.into_iter().find_map(|core| {
        let signal: u8 = core.path.strip_prefix(&prefix)?.parse().ok()?;
        // The process's id will be used again.
        guest.remove_file(&core.path).ok().map(|()| signal.into())
    })
}
