//! `/dev`, `/sys` and `/proc`, as Docker lays them out. For a thread that has entered the root.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, chmod, makedev, mknodat, statvfs};
use rustix::io::Errno;
use rustix::mount::{MountFlags, mount, mount_bind};

use super::Plan;
use super::mounts::{bind, make_read_only, tmpfs};
use super::rootfs::on_host;
use crate::drivers::native::cgroup::Cgroup;
use crate::drivers::native::context::Context;
use crate::drivers::native::ids::Ids;
use crate::{EngineOption, Result};

const DEVICES: [(&str, u32, u32); 6] = [
    ("/dev/null", 1, 3),
    ("/dev/zero", 1, 5),
    ("/dev/full", 1, 7),
    ("/dev/random", 1, 8),
    ("/dev/urandom", 1, 9),
    ("/dev/tty", 5, 0),
];

const LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// Root could change the machine through these.
const READ_ONLY: [&str; 5] =
    ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];

/// These tell of the machine's memory, keys, processes and hardware.
const HIDDEN: [&str; 10] = [
    "/proc/acpi",
    "/proc/asound",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
];

const DEFAULT_SHM_MB: u64 = 64;

const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NOEXEC);

/// A `/proc` or `/sys` to mount. Mounting it does not allocate.
#[derive(Clone, Copy)]
pub(super) struct KernelMount {
    kind: &'static CStr,
    path: &'static CStr,
    flags: MountFlags,
}

impl KernelMount {
    /// `machines` is the machine's own.
    pub(super) fn proc(machines: &Path) -> Self {
        Self {
            kind: c"proc",
            path: c"/proc",
            flags: INERT | MountFlags::NODEV | atime_of(machines),
        }
    }

    fn sys(machines: &Path) -> Self {
        let flags = INERT | MountFlags::NODEV | MountFlags::RDONLY | atime_of(machines);
        Self { kind: c"sysfs", path: c"/sys", flags }
    }

    pub(super) fn mount(self) -> io::Result<()> {
        Ok(mount(self.kind, self.path, self.kind, self.flags, None)?)
    }
}

/// In a user namespace, the new one must treat access times as the machine's does. WSL 2 has `noatime`.
fn atime_of(machines: &Path) -> MountFlags {
    // As `statvfs` has it. rustix names another bit so, and musl's bindings have none.
    const RELATIME: u64 = 0x1000;
    let set = statvfs(machines).map_or(RELATIME, |it| it.f_flag.bits());
    let mut flags = MountFlags::empty();
    flags.set(MountFlags::NOATIME, set & libc::ST_NOATIME != 0);
    flags.set(MountFlags::NODIRATIME, set & libc::ST_NODIRATIME != 0);
    flags.set(MountFlags::STRICTATIME, set & (libc::ST_NOATIME | RELATIME) == 0);
    flags
}

pub(super) fn mount_devices(plan: &Plan, cgroup: Option<&Cgroup>) -> Result<()> {
    let shm_mb = plan.spec.engine_options.iter().rev().find_map(|option| match option {
        EngineOption::ShmSize(megabytes) => Some(*megabytes),
        _ => None,
    });
    dev(&plan.machine.ids, shm_mb.unwrap_or(DEFAULT_SHM_MB)).cannot("set up `/dev`")?;
    sys(cgroup).cannot("set up `/sys`")
}

fn dev(ids: &Ids, shm_mb: u64) -> io::Result<()> {
    mount("tmpfs", "/dev", "tmpfs", MountFlags::NOSUID, c"mode=755,size=64m")?;
    for (path, major, minor) in DEVICES {
        // Real root could `chmod` the machine's own nodes. A user namespace can make no others.
        let (kind, mode) = (FileType::CharacterDevice, Mode::from_raw_mode(0o666));
        if matches!(ids, Ids::Root) && mknodat(CWD, path, kind, mode, makedev(major, minor)).is_ok()
        {
            chmod(path, mode)?;
        } else {
            File::create_new(path)?;
            mount_bind(on_host(Path::new(path)), path)?;
        }
    }
    LINKS.into_iter().try_for_each(|(link, target)| symlink(target, link))?;
    fs::create_dir("/dev/pts")?;
    mount("devpts", "/dev/pts", "devpts", INERT, c"newinstance,ptmxmode=0666,mode=0620")?;
    tmpfs("/dev/shm", &format!("mode=1777,size={shm_mb}m"))
}

fn sys(cgroup: Option<&Cgroup>) -> io::Result<()> {
    KernelMount::sys(on_host(Path::new("/sys"))).mount()?;
    let Some(cgroup) = cgroup else { return Ok(()) };
    tmpfs("/sys/fs/cgroup", "mode=755")?;
    bind(&cgroup.path, Path::new(cgroup.guest_path))?;
    make_read_only(Path::new(cgroup.guest_path))
}

/// Follows the mounting of `/proc`. Which of the paths exist depends on the kernel.
pub(super) fn protect_kernel() -> Result<()> {
    for path in READ_ONLY {
        match mount_bind(path, path) {
            Err(Errno::NOENT) => Ok(()),
            bound => bound.map_err(Into::into).and_then(|()| make_read_only(Path::new(path))),
        }
        .cannot(format_args!("protect `{path}`"))?;
    }
    for path in HIDDEN {
        match fs::metadata(path).map(|metadata| metadata.is_dir()) {
            Ok(true) => mount("tmpfs", path, "tmpfs", MountFlags::RDONLY, None),
            Ok(false) => mount_bind("/dev/null", path),
            Err(_) => Ok(()),
        }
        .cannot(format_args!("hide `{path}`"))?;
    }
    Ok(())
}
