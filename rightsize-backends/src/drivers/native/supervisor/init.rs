//! PID 1 of a container.
//!
//! The workload is the supervisor's own child, like every `exec`. So PID 1 only has to
//! reap orphans and pass signals on. It dies with the supervisor, and the kernel then kills the
//! rest, whichever users they have become.

#![expect(unsafe_code)]

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::net::{RecvFlags, recv};
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Signal};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stdin};
use rustix::thread::{ThreadNameSpaceType as Space, UnshareFlags, move_into_thread_name_spaces};

use super::process::Confinement;
use super::rootfs::{Rootfs, on_host};
use super::system_mounts::KernelMount;
use crate::Result;
use crate::drivers::native::context::Context;
use crate::drivers::native::sys;

const FIRST_CHILD: i32 = 2;
const EVERY_PROCESS: i32 = -1;

/// Dropping it ends the container's processes, and waits until they are gone.
pub(super) struct Init {
    pid: Pid,
    handle: OwnedFd,
    /// Leads to its standard input.
    channel: UnixStream,
}

impl Init {
    /// Forks into the calling thread's new PID namespace, where it mounts `/proc` and leaves
    /// the machine's files behind for both. The process lasts no longer than the thread.
    pub(super) fn start(
        rootfs: &Rootfs,
        confinement: &Confinement,
        output: &[PipeWriter; 2],
    ) -> Result<Self> {
        let (channel, report) = UnixStream::pair()?;
        let proc = KernelMount::proc(on_host(Path::new("/proc")));
        // SAFETY: the child only makes system calls.
        let Some(pid) = unsafe { sys::fork() }.cannot("start PID 1")? else {
            let error = settle(proc, rootfs, confinement, output).err();
            let number = error.map_or(0, |error| error.raw_os_error().unwrap_or(libc::EIO));
            // Before the report, since the kernel drops a signal that PID 1 neither blocks nor handles.
            let signals = sys::BlockedSignals::new();
            let kept = dup2_stdin(&report);
            // SAFETY: this branch never returns, and uses only the standard streams from here on.
            unsafe { sys::close_from(3) };
            // With no reader left, the supervisor died before its death could be signalled.
            let reported = kept.and_then(|()| rustix::io::write(stdin(), &number.to_ne_bytes()));
            if reported.is_err() || number != 0 {
                sys::exit(1);
            }
            forward(&signals)
        };
        drop(report);
        let handle = process::pidfd_open(pid, PidfdFlags::empty()).cannot("watch PID 1")?;
        let mut init = Self { pid, handle, channel };
        let mut number = [0; 4];
        init.channel.read_exact(&mut number).cannot("start PID 1")?;
        match i32::from_ne_bytes(number) {
            0 => Ok(init),
            number => Err(io::Error::from_raw_os_error(number))
                .cannot("set up the container's `/proc`, root and user"),
        }
    }

    /// Has the command tell its id when it is spawned.
    pub(super) fn forward_signals_to(&self, workload: &mut Command) -> io::Result<()> {
        let mut channel = self.channel.try_clone()?;
        // SAFETY: the closure only makes system calls.
        unsafe { workload.pre_exec(move || channel.write_all(&std::process::id().to_ne_bytes())) };
        Ok(())
    }

    /// Moves the calling thread into the container. It can start no other thread afterwards.
    pub(super) fn enter(&self) -> io::Result<()> {
        sys::unshare(UnshareFlags::FS)?;
        let spaces = Space::MOUNT
            | Space::PROCESS_ID
            | Space::NETWORK
            | Space::INTER_PROCESS_COMMUNICATION
            | Space::HOST_NAME_AND_NIS_DOMAIN_NAME;
        Ok(move_into_thread_name_spaces(self.handle.as_fd(), spaces)?)
    }

    /// Signals every other process at one moment, which only a process among them can do.
    pub(super) fn signal_all(&self, signal: i32) -> io::Result<()> {
        let from_inside = || {
            move_into_thread_name_spaces(self.handle.as_fd(), Space::PROCESS_ID)?;
            // SAFETY: the child only makes system calls.
            match unsafe { sys::fork() }? {
                Some(child) => sys::reap(child).map(drop),
                None => sys::exit(sys::kill(EVERY_PROCESS, signal).is_err().into()),
            }
        };
        sys::on_own_thread(from_inside)
    }

    pub(super) fn kill(&self) {
        // It may have been killed already.
        let _ = process::pidfd_send_signal(&self.handle, Signal::KILL);
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        self.kill();
        let _ = sys::reap(self.pid);
    }
}

fn settle(
    proc: KernelMount,
    rootfs: &Rootfs,
    confinement: &Confinement,
    [stdout, stderr]: &[PipeWriter; 2],
) -> io::Result<()> {
    proc.mount()?;
    rootfs.pivot()?;
    // Programs log to `/proc/1/fd/1`, so that must be the workload's output, and open to its user.
    dup2_stdout(stdout)?;
    dup2_stderr(stderr)?;
    confinement.apply()?;
    process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    // The kernel then reaps the children itself.
    sys::ignore_signal(libc::SIGCHLD);
    // Last, because a change of user clears it.
    Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

fn forward(signals: &sys::BlockedSignals) -> ! {
    let mut workload = FIRST_CHILD.to_ne_bytes();
    loop {
        let Ok(signal) = signals.next() else { continue };
        while recv(stdin(), &mut workload, RecvFlags::DONTWAIT).is_ok_and(|(read, _)| read > 0) {}
        let _ = sys::kill(i32::from_ne_bytes(workload), signal);
    }
}
