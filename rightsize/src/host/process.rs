//! Processes, told apart by their start as well as their id, since ids are used again.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// How far two readings of one start time may differ. The contract fixes it.
const START_TOLERANCE: Duration = Duration::from_secs(2);

/// A live process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) parent: u32,
    pub(crate) name: String,
    pub(crate) started: SystemTime,
    /// The start in the system's own terms, which no change of the clock moves.
    pub(crate) stamp: String,
}

impl Process {
    pub(crate) fn current() -> Option<Self> {
        Self::find(std::process::id())
    }

    pub(crate) fn is_alive(&self) -> bool {
        Self::find(self.pid).is_some_and(|now| now.stamp == self.stamp)
    }

    pub(crate) fn started_near(&self, time: SystemTime) -> bool {
        let gap = self.started.duration_since(time).unwrap_or_else(|error| error.duration());
        gap <= START_TOLERANCE
    }

    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Self> {
        // A parent that is younger than its child is another process with the same id.
        let parent = |child: &Self| {
            Self::find(child.parent).filter(|it| it.pid != child.pid && it.started <= child.started)
        };
        std::iter::successors(parent(self), parent)
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    use super::Process;
    use crate::host::HOST;

    /// `/proc` counts in hundredths of a second, whatever the kernel's own tick.
    const TICK_MS: u64 = 10;

    /// This boot of the kernel, from which `/proc` counts.
    pub(in crate::host) struct Boot {
        id: String,
        time: SystemTime,
    }

    impl Boot {
        pub(in crate::host) fn read() -> Option<Self> {
            let stat = fs::read_to_string("/proc/stat").ok()?;
            let seconds =
                stat.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())?;
            let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            Some(Self { id: id.trim().to_owned(), time: UNIX_EPOCH + Duration::from_secs(seconds) })
        }
    }

    impl Process {
        pub(crate) fn find(pid: u32) -> Option<Self> {
            let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
            let fields: Vec<&str> = rest.split_ascii_whitespace().collect();
            let (state, parent, ticks) = (*fields.first()?, fields.get(1)?, fields.get(19)?);
            let boot = HOST.boot.as_ref()?;
            (!matches!(state, "Z" | "X")).then_some(Self {
                pid,
                parent: parent.parse().ok()?,
                name: name.to_owned(),
                started: boot.time + Duration::from_millis(ticks.parse::<u64>().ok()? * TICK_MS),
                stamp: format!("{}/{ticks}", boot.id),
            })
        }
    }

    pub(crate) fn boot_time() -> Option<SystemTime> {
        Some(HOST.boot.as_ref()?.time)
    }

    /// What tells this machine from others. Clones share an id, and strangers may share a name.
    pub(crate) fn machine() -> String {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        crate::host::json::digest(&["/etc/machine-id", "/proc/sys/kernel/hostname"].map(read))
    }

    /// The space in which this process's ids mean something.
    pub(crate) fn pid_namespace() -> Option<String> {
        Some(fs::read_link("/proc/self/ns/pid").ok()?.display().to_string())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

    use super::Process;

    impl Process {
        pub(crate) fn find(pid: u32) -> Option<Self> {
            let (mut system, id) = (System::new(), Pid::from_u32(pid));
            let only = ProcessesToUpdate::Some(&[id]);
            system.refresh_processes_specifics(only, true, ProcessRefreshKind::nothing());
            let process = system.process(id).filter(|it| it.status() != ProcessStatus::Zombie)?;
            Some(Self {
                pid,
                parent: process.parent().map_or(0, Pid::as_u32),
                name: process.name().to_string_lossy().trim_end_matches(".exe").to_owned(),
                started: UNIX_EPOCH + Duration::from_secs(process.start_time()),
                stamp: process.start_time().to_string(),
            })
        }
    }

    pub(crate) fn boot_time() -> Option<SystemTime> {
        Some(UNIX_EPOCH + Duration::from_secs(System::boot_time()))
    }

    pub(crate) fn machine() -> String {
        crate::host::json::digest(&System::host_name())
    }

    pub(crate) fn pid_namespace() -> Option<String> {
        None
    }
}

#[cfg(target_os = "linux")]
pub(super) use system::Boot;
pub(crate) use system::{boot_time, machine, pid_namespace};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_itself_and_not_an_earlier_holder_of_its_id() {
        let current = Process::current().unwrap();
        assert!(current.is_alive());
        assert!(current.started <= SystemTime::now());
        assert!(!Process { stamp: "earlier".to_owned(), ..current.clone() }.is_alive());
        assert_eq!(current.ancestors().next().unwrap().pid, current.parent);
    }
}
