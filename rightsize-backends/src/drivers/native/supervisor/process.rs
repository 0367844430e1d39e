//! What every process of a container starts with: its environment, user and capabilities.

#![expect(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use libc::sock_filter;
use rustix::fs::{Gid, Mode, OFlags, Uid};
use rustix::io::Errno;
use rustix::thread::{self, CapabilitySet as Caps, CapabilitySets, UnshareFlags};

use super::{Plan, Supervisor, single_id};
use crate::drivers::native::cgroup::Cgroup;
use crate::drivers::native::context::Context;
use crate::drivers::native::ids::Ids;
use crate::drivers::native::sys;
use crate::oci::user::User;
use crate::{Failure, Result};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Docker's, without `MKNOD`: no device cgroup stands behind it here.
const CAPABILITIES: Caps = Caps::AUDIT_WRITE
    .union(Caps::CHOWN)
    .union(Caps::DAC_OVERRIDE)
    .union(Caps::FOWNER)
    .union(Caps::FSETID)
    .union(Caps::KILL)
    .union(Caps::NET_BIND_SERVICE)
    .union(Caps::NET_RAW)
    .union(Caps::SETFCAP)
    .union(Caps::SETGID)
    .union(Caps::SETPCAP)
    .union(Caps::SETUID)
    .union(Caps::SYS_CHROOT);

impl Supervisor {
    /// A command with the container's settings, for a thread that is inside the container.
    pub(super) fn command(
        &self,
        words: &[String],
        user: &User,
        confinement: Confinement,
    ) -> Result<Command> {
        let (program, arguments) = words.split_first().ok_or_else(|| {
            Failure::other("the image has no command").with_hint("set one with `with_command`")
        })?;
        let config = &self.plan.image.config;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(config.workdir()).stdin(Stdio::null()).env_clear();
        command.env("PATH", DEFAULT_PATH).env("HOME", &user.home);
        command.env("HOSTNAME", &self.plan.spec.name).envs(config.variables());

        // SAFETY: `apply` only makes system calls.
        unsafe { command.pre_exec(move || confinement.apply()) };
        Ok(command)
    }
}

/// Lets any user of the container reopen a pipe as `/dev/stdout`.
pub(super) fn share(pipe: impl AsFd) -> Result<()> {
    rustix::fs::fchmod(pipe, Mode::from_raw_mode(0o666)).cannot("open a pipe to the guest's users")
}

pub(super) fn exit_code(child: &mut Child) -> i32 {
    let status = child.wait().expect("nothing else reaps a supervisor's children");
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// The steps between `fork` and `exec`, worked out beforehand because nothing may allocate there.
pub(super) struct Confinement {
    cgroup: Option<File>,
    identity: Identity,
}

enum Identity {
    Real {
        uid: Uid,
        gid: Gid,
        groups: Vec<Gid>,
    },
    /// With one id to give, a nested user namespace makes it read as the wanted one.
    Pretended {
        maps: Option<[String; 2]>,
        filter: Option<Vec<sock_filter>>,
    },
}

impl Confinement {
    pub(super) fn new(plan: &Plan, user: &User, cgroup: Option<&Cgroup>) -> Result<Self> {
        let identity = match plan.machine.ids {
            Ids::Single => Identity::Pretended {
                maps: ((user.uid, user.gid) != (0, 0))
                    .then(|| [user.uid, user.gid].map(|id| format!("{id} 0 1"))),
                filter: Some(single_id::ignoring_filter()),
            },
            _ => Identity::Real {
                uid: Uid::from_raw(user.uid),
                gid: Gid::from_raw(user.gid),
                groups: user.groups.iter().copied().map(Gid::from_raw).collect(),
            },
        };
        Ok(Self { cgroup: cgroup.map(|cgroup| cgroup.members.try_clone()).transpose()?, identity })
    }

    /// Adds no seccomp filter, which would outrank that of the spawning thread.
    pub(super) fn keep_inherited_filter(&mut self) {
        if let Identity::Pretended { filter, .. } = &mut self.identity {
            *filter = None;
        }
    }

    pub(super) fn apply(&self) -> io::Result<()> {
        rustix::process::setsid()?;
        if let Some(members) = &self.cgroup {
            rustix::io::write(members, b"0")?;
        }
        sys::unshare(UnshareFlags::NEWCGROUP)?;
        let is_root = match &self.identity {
            Identity::Real { uid, gid, groups } => {
                limit_bounding_set()?;
                thread::set_thread_groups(groups)?;
                thread::set_thread_res_gid(*gid, *gid, *gid)?;
                thread::set_thread_res_uid(*uid, *uid, *uid)?;
                uid.is_root()
            }
            Identity::Pretended { maps, filter } => {
                if let Some([users, groups]) = maps {
                    sys::unshare(UnshareFlags::NEWUSER)?;
                    write(c"/proc/self/uid_map", users)?;
                    write(c"/proc/self/gid_map", groups)?;
                }
                limit_bounding_set()?;
                filter.as_deref().map_or(Ok(()), sys::filter_calls)?;
                rustix::process::geteuid().is_root()
            }
        };
        let held = thread::capabilities(None)?.permitted;
        let kept = if is_root { CAPABILITIES & held } else { Caps::empty() };
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: Caps::empty() };
        Ok(thread::set_capabilities(None, sets)?)
    }
}

fn limit_bounding_set() -> io::Result<()> {
    for bit in (0..u64::BITS).map(|number| 1 << number).filter(|bit| CAPABILITIES.bits() & bit == 0)
    {
        match thread::remove_capability_from_bounding_set(Caps::from_bits_retain(bit)) {
            // Past the last that this kernel has.
            Err(Errno::INVAL) => break,
            result => result?,
        }
    }
    Ok(())
}

fn write(path: &CStr, content: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(rustix::io::write(file, content.as_bytes()).map(drop)?)
}
