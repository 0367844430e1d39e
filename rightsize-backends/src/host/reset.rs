use std::time::Duration;

use socket2::SockRef;

/// Makes closing it a reset. That discards what is unsent, so it is now writable only once nothing is.
pub(crate) fn prepare_reset(socket: SockRef<'_>) {
    let _ = socket.set_linger(Some(Duration::ZERO));
    #[cfg(target_os = "linux")]
    let _ = socket.set_tcp_notsent_lowat(1);
}
