//! The calls that turn a test binary into the keeper, and hook its exit.
#![expect(unsafe_code, reason = "process start-up")]

use rightsize_backends::host::detached;

/// Its presence makes this program the keeper.
pub(super) const KEEPER_TASK: &str = "__RIGHTSIZE_KEEPER";

ctor::declarative::ctor! {
    // SAFETY: it uses nothing that `main` or another constructor sets up.
    #[ctor(unsafe, priority = 0)]
    fn become_keeper() {
        // SAFETY: this is before `main`.
        let Some(task) = (unsafe { detached::take_task(KEEPER_TASK) }) else { return };
        super::keeper::main(&task);
        detached::exit(0);
    }
}

pub(super) fn call_at_exit(function: extern "C" fn()) {
    // SAFETY: the function is part of this program, so it is there at exit.
    unsafe { libc::atexit(function) };
}
