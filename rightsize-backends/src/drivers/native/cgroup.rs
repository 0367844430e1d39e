//! Memory limits, on either version of cgroups. A container without one gets no cgroup.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use crate::host::random_hex;

const V1_ROOT: &str = "/sys/fs/cgroup/memory";
const V2_ROOT: &str = "/sys/fs/cgroup";

/// In a container's directory, so that its cgroup is found even if its supervisor was killed.
const LINK: &str = "cgroup";

/// A cgroup under which this user may make others that have the memory controller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parent {
    path: PathBuf,
    unified: bool,
}

impl Parent {
    pub(super) fn detect() -> Option<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = |controller: &str| {
            memberships.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
                controllers.split(',').any(|name| name == controller).then_some(path)
            })
        };
        let is_writable = |path: &Path| access(path.join("cgroup.procs"), Access::WRITE_OK).is_ok();
        if let Some(own) = own("memory") {
            let path = Path::new(V1_ROOT).join(own);
            return is_writable(&path).then_some(Self { path, unified: false });
        }
        // A cgroup with processes, such as ours, cannot hand controllers down.
        let own = Path::new(V2_ROOT).join(own("")?);
        let path = own.ancestors().find(|path| {
            let handed_down = fs::read_to_string(path.join("cgroup.subtree_control"));
            handed_down.is_ok_and(|names| names.contains("memory")) && is_writable(path)
        })?;
        Some(Self { path: path.to_owned(), unified: true })
    }

    pub(super) fn create(&self, container: &Path, megabytes: u64) -> io::Result<Cgroup> {
        let path = self.path.join(format!("rightsize-{}", random_hex(16)));
        symlink(&path, container.join(LINK))?;
        fs::create_dir(&path)?;
        let bytes = (megabytes << 20).to_string();
        let (memory, swap, swap_limit, events) = if self.unified {
            ("max", "swap.max", "0", "events")
        } else {
            ("limit_in_bytes", "memsw.limit_in_bytes", &*bytes, "oom_control")
        };
        let control = |name: &str| path.join(format!("memory.{name}"));
        fs::write(control(memory), &bytes)?;
        // A kernel may be built or booted not to count swap.
        if control(swap).exists() {
            fs::write(control(swap), swap_limit)?;
        }
        Ok(Cgroup {
            members: File::options().write(true).open(path.join("cgroup.procs"))?,
            events: File::open(control(events))?,
            guest_path: if self.unified { V2_ROOT } else { V1_ROOT },
            path,
        })
    }
}

pub(super) struct Cgroup {
    pub(super) path: PathBuf,
    /// Where runtimes that size themselves by the limit look for it.
    pub(super) guest_path: &'static str,
    /// A process joins by writing `0` here.
    pub(super) members: File,
    events: File,
}

impl Cgroup {
    /// How many processes the limit has killed.
    pub(super) fn kills(&self) -> u64 {
        let mut buffer = [0; 512];
        let length = self.events.read_at(&mut buffer, 0).unwrap_or(0);
        let events = String::from_utf8_lossy(&buffer[..length]);
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }
}

/// Removes the cgroup of the container in this directory, if it has one.
pub(super) fn remove(container: &Path) -> io::Result<()> {
    match fs::read_link(container.join(LINK)).and_then(fs::remove_dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
