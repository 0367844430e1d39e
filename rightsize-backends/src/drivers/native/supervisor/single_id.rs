//! Makes do with one user id, under seccomp filters that let changes of owner and of user succeed
//! without effect.
//!
//! That is not enough for an entrypoint that prepares its data as root and then runs itself again
//! as another user: it would stay root. So that moment is caught, and the entrypoint is started
//! anew as the user that it asked for.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use std::process::Child;

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO,
    SECCOMP_RET_USER_NOTIF, c_long, seccomp_data, sock_filter,
};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::drivers::native::obstacles::Obstacles;
use crate::drivers::native::sys;

const AUDIT_ARCH: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// An error number of zero.
const SUCCEED: u32 = SECCOMP_RET_ERRNO;

/// Programs that run the rest of an entrypoint as their child.
const INITS: [&str; 4] = ["tini", "dumb-init", "catatonit", "docker-init"];

const NO_SWITCH: &str = "the container cannot switch users: install `newuidmap` (package `uidmap`) and \
    give this user subordinate ids, or pick its user with `with_user`";

const USER_CHANGES: &[c_long] = &[libc::SYS_setuid, libc::SYS_setreuid, libc::SYS_setresuid];
const OTHER_CHANGES: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setgid,
    libc::SYS_setregid,
    libc::SYS_setresgid,
    libc::SYS_setgroups,
];

pub(super) fn is_init(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or_default();
    INITS.iter().any(|init| name.starts_with(init))
}

/// The filter of every process but an entrypoint that may step down.
pub(super) fn ignoring_filter() -> Vec<sock_filter> {
    filter(SUCCEED)
}

/// Hears of the changes of user that the calling thread's future children make.
pub(super) struct StepDown {
    listener: OwnedFd,
    entrypoint: Entrypoint,
    /// The machine's `/proc`, which knows threads by the ids that the listener gives.
    processes: File,
}

#[derive(Clone, Copy, PartialEq)]
enum Entrypoint {
    None,
    Workload,
    /// The workload is an init, whose one child does the entrypoint's work.
    ChildOfWorkload,
}

/// The entrypoint's call to become another user, which has not been answered.
pub(super) struct Wish {
    pub(super) uid: u32,
    /// The calling thread.
    pub(super) caller: i32,
}

impl StepDown {
    pub(super) fn watch(entrypoint: &[String], processes: File) -> io::Result<Self> {
        let entrypoint = match entrypoint.first() {
            None => Entrypoint::None,
            Some(program) if is_init(program) => Entrypoint::ChildOfWorkload,
            Some(_) => Entrypoint::Workload,
        };
        Ok(Self {
            listener: sys::filter_and_listen(&filter(SECCOMP_RET_USER_NOTIF))?,
            entrypoint,
            processes,
        })
    }

    /// `None` once the workload has exited.
    pub(super) fn wait(&self, workload: &Child, obstacles: &Obstacles) -> io::Result<Option<Wish>> {
        let pid = Pid::from_child(workload);
        let exit = pidfd_open(pid, PidfdFlags::empty())?;
        loop {
            let mut events =
                [PollFd::new(&exit, PollFlags::IN), PollFd::new(&self.listener, PollFlags::IN)];
            retry_on_intr(|| poll(&mut events, None))?;
            if !events[0].revents().is_empty() {
                return Ok(None);
            }
            // Either call fails if the caller has been killed or interrupted meanwhile.
            let Ok(call) = sys::next_filtered_call(&self.listener) else { continue };
            let uid = call.data.args[0] as u32;
            if uid != 0 && uid != u32::MAX {
                if self.is_entrypoint(pid, call.pid) {
                    return Ok(Some(Wish { uid, caller: call.pid as i32 }));
                }
                obstacles.note(NO_SWITCH.to_owned());
            }
            let _ = sys::feign_success(&self.listener, &call);
        }
    }

    fn is_entrypoint(&self, workload: Pid, thread: u32) -> bool {
        match self.entrypoint {
            Entrypoint::None => false,
            _ if sys::has_thread(workload, thread) => true,
            Entrypoint::Workload => false,
            Entrypoint::ChildOfWorkload => {
                let parent = format!("\nPPid:\t{}\n", workload.as_raw_nonzero());
                let status = openat(
                    &self.processes,
                    format!("{thread}/status"),
                    OFlags::CLOEXEC,
                    Mode::empty(),
                );
                status.is_ok_and(|it| {
                    io::read_to_string(File::from(it)).is_ok_and(|it| it.contains(&parent))
                })
            }
        }
    }
}

fn filter(on_user_change: u32) -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let decide = |verdict| step(BPF_RET, verdict, 0, 0);
    let mut filter = vec![
        load(offset_of!(seccomp_data, arch)),
        step(BPF_JMP | BPF_JEQ, AUDIT_ARCH, 1, 0),
        decide(SECCOMP_RET_ALLOW),
        load(offset_of!(seccomp_data, nr)),
    ];
    for (calls, verdict) in [(USER_CHANGES, on_user_change), (OTHER_CHANGES, SUCCEED)] {
        for &call in calls {
            filter.extend([step(BPF_JMP | BPF_JEQ, call as u32, 0, 1), decide(verdict)]);
        }
    }
    filter.push(decide(SECCOMP_RET_ALLOW));
    filter
}
