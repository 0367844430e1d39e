//! Notices that a container has tried to call out, where nothing could carry the connection.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::drivers::native::obstacles::Obstacles;

/// It looks once more when it is dropped, with the namespace.
pub(crate) struct DeadEnd {
    counters: File,
    reason: String,
    obstacles: Obstacles,
}

impl DeadEnd {
    /// For a thread in the guest's namespace.
    pub(super) fn watch(reason: &str, obstacles: &Obstacles) -> io::Result<Self> {
        let counters = File::open("/proc/thread-self/net/snmp")?;
        Ok(Self { counters, reason: reason.to_owned(), obstacles: obstacles.clone() })
    }

    pub(crate) fn look(&self) {
        let mut text = [0; 1024];
        let length = self.counters.read_at(&mut text, 0).unwrap_or_default();
        // The first line has the names of the counters of IP, and the second their values.
        let mut lines = str::from_utf8(&text[..length]).unwrap_or_default().lines();
        let [names, values] = [(); 2].map(|()| lines.next().unwrap_or_default().split(' '));
        if names.zip(values).any(|(name, value)| name == "OutNoRoutes" && value != "0") {
            self.obstacles.note_no_way_out(&self.reason);
        }
    }
}

impl Drop for DeadEnd {
    fn drop(&mut self) {
        self.look();
    }
}
