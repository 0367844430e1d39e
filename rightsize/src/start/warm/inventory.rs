//! What a set-up can leave in any container that no state holds: processes, files in `/dev/shm`, and
//! lines in the files that the backend writes at each start.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::host::{runtime, scale_timeout};
use crate::{Container, Exec};

const LIST: &str = "cat /proc/[0-9]*/comm /etc/hosts /etc/resolv.conf; ls -A /dev/shm";

/// A server may be ready before it has started all its processes.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// Without digits, since addresses and the numbers in names differ from start to start.
pub(super) struct Inventory(BTreeSet<String>);

impl Inventory {
    /// It is empty if the image has no shell, without which a set-up can hardly leave any of this.
    pub(super) async fn of(container: &Container) -> Self {
        let list =
            Exec::new(["sh", "-c", LIST]).with_user("0").with_timeout(Duration::from_secs(30));
        let output = container.exec_with(list).await;
        let lines = output.iter().flat_map(|output| output.stdout().lines());
        // Those take the inventory.
        let lines =
            lines.filter(|line| !matches!(*line, "sh" | "cat") && !line.starts_with("runc"));
        Self(lines.map(|line| line.replace(|it: char| it.is_ascii_digit(), "")).collect())
    }

    /// An item that the container no longer has.
    pub(super) async fn missing_from(&self, container: &Container) -> Option<&str> {
        let began = Instant::now();
        loop {
            let now = Self::of(container).await;
            let missing = self.0.iter().find(|item| !now.0.contains(*item))?;
            if began.elapsed() > scale_timeout(SETTLING_TIME) {
                return Some(missing);
            }
            runtime::run_cancellable(async { tokio::time::sleep(SETTLING_TIME / 20).await }).await;
        }
    }
}
