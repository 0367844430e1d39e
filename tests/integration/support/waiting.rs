use std::thread;
use std::time::{Duration, Instant};

/// The five seconds in which cleanup is promised, and as many again for a busy machine.
pub(crate) const CLEANUP: Duration = Duration::from_secs(10);

/// Blocks until `probe` gives `Ok`, for what another process does in its own time.
///
/// # Panics
///
/// With the probe's last complaint, once `limit` has passed.
#[track_caller]
pub(crate) fn eventually<T>(limit: Duration, mut probe: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + limit;
    loop {
        let is_last = Instant::now() >= deadline;
        match probe() {
            Ok(value) => return value,
            Err(complaint) if is_last => panic!("after {limit:?}: {complaint}"),
            Err(_) => thread::sleep(Duration::from_millis(25)),
        }
    }
}
