//! How a relay passes the end of a connection on: a close as a close, and a reset as a reset.

use std::io;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use socket2::SockRef;

#[derive(Default)]
pub(crate) struct Ending {
    is_reset: AtomicBool,
}

impl Ending {
    /// For a direction that has been copied to its end, or has failed. After a failure, the other one
    /// passes on what has arrived so far, and ends too.
    pub(crate) fn end_direction<T>(
        &self,
        copied: io::Result<T>,
        from: SockRef<'_>,
        to: SockRef<'_>,
    ) {
        if copied.is_err() {
            self.is_reset.store(true, Relaxed);
            // On Linux this sends nothing, and a read that would block gives the end.
            let _ = [from, to].map(|socket| socket.shutdown(Shutdown::Read));
        } else if !self.is_reset() {
            let _ = to.shutdown(Shutdown::Write);
        }
    }

    /// If so, once both directions have ended, each socket is to be [reset](prepare_reset).
    pub(crate) fn is_reset(&self) -> bool {
        self.is_reset.load(Relaxed)
    }
}

/// Makes closing it a reset. That discards what is unsent, so it is now writable only once nothing is.
pub(crate) fn prepare_reset(socket: SockRef<'_>) {
    let _ = socket.set_linger(Some(Duration::ZERO));
    #[cfg(target_os = "linux")]
    let _ = socket.set_tcp_notsent_lowat(1);
}
