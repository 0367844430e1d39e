//! The calls that turn a test binary into the keeper, and hook its exit.
#![expect(unsafe_code, reason = "process start-up")]

use std::process;

use rightsize_backends::detached;

/// Its presence makes this program the keeper.
pub(super) const ORDERS: &str = "__RIGHTSIZE_KEEPER";

ctor::declarative::ctor! {
    // SAFETY: it uses nothing that `main` or another constructor sets up.
    #[ctor(unsafe)]
    fn become_keeper() {
        // SAFETY: this is before `main`.
        let Some(orders) = (unsafe { detached::take_orders(ORDERS) }) else { return };
        super::keeper::main(&orders);
        process::exit(0);
    }
}

pub(super) fn call_at_exit(function: extern "C" fn()) {
    // SAFETY: the function is part of this program, so it is there at exit.
    unsafe { libc::atexit(function) };
}
