//! The calls that turn a test binary into the keeper, and hook its exit.
#![expect(unsafe_code, reason = "process start-up")]

use std::process::Command;
use std::{env, process};

/// Its presence makes this program the keeper.
pub(super) const ORDERS: &str = "__RIGHTSIZE_KEEPER";

ctor::declarative::ctor! {
    // SAFETY: it uses nothing that `main` or another constructor sets up.
    #[ctor(unsafe)]
    fn become_keeper() {
        let Ok(orders) = env::var(ORDERS) else { return };
        // SAFETY: before `main` there is one thread.
        unsafe { env::remove_var(ORDERS) };
        #[cfg(unix)]
        leave_parent();
        super::keeper::main(&orders);
        process::exit(0);
    }
}

/// Lets go of inherited pipes, whose readers would wait for us, and survives their loss.
#[cfg(unix)]
fn leave_parent() {
    for descriptor in 3..1024 {
        // SAFETY: nothing in this process has opened or claimed a descriptor yet.
        unsafe { libc::close(descriptor) };
    }
    // SAFETY: ignoring a signal installs no handler. Rust does the same before `main`.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Puts the child out of reach of the Ctrl-C or group kill that ends the tests.
#[cfg(unix)]
pub(super) fn detach(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    let new_session = || {
        // SAFETY: `setsid` takes no arguments and touches no memory.
        unsafe { libc::setsid() };
        Ok(())
    };
    // SAFETY: `setsid` is async-signal-safe, so it may run between fork and exec.
    unsafe { command.arg0("rightsize-keeper").pre_exec(new_session) };
}

#[cfg(windows)]
pub(super) fn detach(command: &mut Command) {
    use std::os::windows::process::CommandExt;

    const DETACHED_PROCESS: u32 = 0x8;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
}

pub(super) fn call_at_exit(function: extern "C" fn()) {
    // SAFETY: the function is part of this program, so it is there at exit.
    unsafe { libc::atexit(function) };
}
