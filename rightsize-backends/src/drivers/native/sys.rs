//! The system calls that `rustix` lacks or marks unsafe.

#![expect(unsafe_code)]

use std::fs::File;
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::panic::resume_unwind;
use std::process::Command;
use std::{io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::thread::UnshareFlags;

/// Gives the calling thread namespaces of its own.
pub(super) fn unshare(flags: UnshareFlags) -> io::Result<()> {
    assert!(!flags.contains(UnshareFlags::FILES));
    // SAFETY: only a private descriptor table could invalidate what other threads hold.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

/// Does work that moves its thread to other namespaces, on a thread that need not come back.
pub(super) fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| resume_unwind(panic))
}

/// Forks, and gives the child's id in the parent.
///
/// # Safety
///
/// If the process has other threads, the child must neither allocate nor lock.
pub(super) unsafe fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: left to the caller.
    checked(unsafe { libc::fork() }).map(Pid::from_raw)
}

/// Waits for a child to end, and tells whether it succeeded.
pub(super) fn reap(child: Pid) -> io::Result<bool> {
    let ended = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()))?;
    Ok(ended.is_some_and(|(_, status)| status.exit_status() == Some(0)))
}

pub(super) use crate::host::detached::exit;

/// Closes every descriptor from `first` up.
///
/// # Safety
///
/// Nothing may use or drop one of them afterwards.
pub(super) unsafe fn close_from(first: u32) {
    // SAFETY: left to the caller.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) };
}

pub(super) fn ignore_signal(signal: i32) {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// Undoes what `nohup` or a shell's `&` did, since an ignored signal stays so across `exec`.
pub(super) fn reset_signals() {
    // The C library hides two signals, which its `posix_spawn` leaves ignored.
    let (default_action, no_old_action) = ([0u64; 4], std::ptr::null_mut::<u64>());
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: the kernel's `sigaction` is four words, and zeroes install no handler.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, no_old_action, 8usize)
        };
    }
}

/// Every signal but `SIGCHLD`, held back until it is asked for.
pub(super) struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub(super) fn new() -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigfillset` initialises the set.
        unsafe {
            libc::sigfillset(set.as_mut_ptr());
            libc::sigdelset(set.as_mut_ptr(), libc::SIGCHLD);
            libc::sigprocmask(libc::SIG_SETMASK, set.as_ptr(), std::ptr::null_mut());
            Self(set.assume_init())
        }
    }

    pub(super) fn next(&self) -> io::Result<i32> {
        // SAFETY: the set is initialised, and the details may be null.
        checked(unsafe { libc::sigwaitinfo(&self.0, std::ptr::null_mut()) })
    }
}

/// `kill`, with any signal number and with its special process ids.
pub(super) fn kill(pid: i32, signal: i32) -> io::Result<()> {
    // SAFETY: no memory is involved.
    checked(unsafe { libc::kill(pid, signal) }).map(drop)
}

/// Has the command killed when the thread that spawns it ends.
pub(super) fn die_with_thread(command: &mut Command) -> &mut Command {
    let kill = Some(rustix::process::Signal::KILL);
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || Ok(rustix::process::set_parent_process_death_signal(kill)?)) }
}

/// Installs a seccomp filter on the calling thread, which its children inherit.
pub(super) fn filter_calls(filter: &[libc::sock_filter]) -> io::Result<()> {
    seccomp(filter, 0).map(drop)
}

/// Like [`filter_calls`], for a filter that leaves some calls to the returned listener.
pub(super) fn filter_and_listen(filter: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let listener = seccomp(filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
    // SAFETY: with this flag, the result is a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener) })
}

fn seccomp(filter: &[libc::sock_filter], flags: libc::c_ulong) -> io::Result<i32> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // Without this flag, older kernels slow a filtered process down with speculation barriers.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the kernel only reads the program, which outlives the call.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) } as i32)
}

pub(super) fn next_filtered_call(listener: &OwnedFd) -> io::Result<libc::seccomp_notif> {
    // SAFETY: all zeroes is a valid `seccomp_notif`, which is what the request fills in.
    unsafe {
        let mut call = zeroed();
        checked(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call))?;
        Ok(call)
    }
}

pub(super) fn feign_success(listener: &OwnedFd, call: &libc::seccomp_notif) -> io::Result<()> {
    let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
    let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
    // SAFETY: the request takes a `seccomp_notif_resp`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), request, &answer) }).map(drop)
}

pub(super) fn has_thread(process: Pid, thread: u32) -> bool {
    // SAFETY: no memory is involved, and signal zero is not sent.
    unsafe { libc::syscall(libc::SYS_tgkill, process.as_raw_nonzero().get(), thread, 0) == 0 }
}

/// Creates an interface whose IP packets are read from the returned file, and which goes with it.
pub(super) fn create_tun(name: &str) -> io::Result<File> {
    let device = File::options().read(true).write(true).open("/dev/net/tun")?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { zeroed() };
    request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(to, from)| *to = from as _);
    request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as _;
    // SAFETY: `TUNSETIFF` takes an `ifreq`.
    checked(unsafe { libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, &mut request) })?;
    Ok(device)
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
