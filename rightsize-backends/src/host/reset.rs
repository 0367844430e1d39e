//! How a relay passes a reset on, after the bytes that came before it.

use std::time::{Duration, Instant};

use socket2::SockRef;

const GRACE: Duration = Duration::from_secs(1);

/// An end that is due a reset may write before it reads the bytes that come first. Its writes are
/// discarded, but one that goes on with them gets the reset without those bytes.
#[derive(Default)]
pub(crate) struct Grace {
    began: Option<Instant>,
    is_over: bool,
}

impl Grace {
    pub(crate) fn note_discarded_write(&mut self) {
        self.is_over = self.began.get_or_insert_with(Instant::now).elapsed() > GRACE;
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_over
    }
}

/// Makes closing it a reset. That discards what is unsent, so it is now writable only once nothing is.
pub(crate) fn prepare_reset(socket: SockRef<'_>) {
    let _ = socket.set_linger(Some(Duration::ZERO));
    #[cfg(target_os = "linux")]
    let _ = socket.set_tcp_notsent_lowat(1);
}
