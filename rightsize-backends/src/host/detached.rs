//! This program run again, to outlive its parent. A constructor diverts it before `main`.
//!
//! Such a constructor has priority 0, so that those of the program itself never run.
#![expect(unsafe_code, reason = "process start-up")]

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// This program, out of reach of the Ctrl-C or group kill that ends the tests. `ps` shows `title`.
pub fn command(title: &str) -> Command {
    // This path leads to the running program even once it has been deleted or relinked.
    let mut command = Command::new(if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        env::current_exe().unwrap_or_default()
    });
    detach(&mut command, title);
    command
}

/// Takes the variable that tells this process what it is to be, if it was given one.
///
/// # Safety
///
/// `main` must not have begun.
pub unsafe fn take_task(variable: &str) -> Option<String> {
    let task = env::var(variable).ok()?;
    // SAFETY: before `main` there is one thread.
    unsafe { env::remove_var(variable) };
    #[cfg(unix)]
    {
        // The readers of inherited pipes would wait for us.
        for descriptor in 3..1024 {
            // SAFETY: nothing in this process has opened or claimed a descriptor yet.
            unsafe { libc::close(descriptor) };
        }
        // SAFETY: ignoring a signal installs no handler. Rust does the same before `main`.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    }
    Some(task)
}

/// Ends a diverted process. The program's destructors do not run, since its constructors have not.
pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

#[cfg(unix)]
fn detach(command: &mut Command, title: &str) {
    use std::os::unix::process::CommandExt;

    let new_session = || {
        // SAFETY: `setsid` takes no arguments and touches no memory.
        unsafe { libc::setsid() };
        Ok(())
    };
    // SAFETY: `setsid` is async-signal-safe, so it may run between fork and exec.
    unsafe { command.arg0(title).pre_exec(new_session) };
}

#[cfg(windows)]
fn detach(command: &mut Command, _title: &str) {
    use std::os::windows::process::CommandExt;

    const DETACHED_PROCESS: u32 = 0x8;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
}
