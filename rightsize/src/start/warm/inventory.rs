//! What a set-up can leave in any container that no state holds: processes, listening ports, files
//! in `/dev`, and lines in the files that the backend writes at each start.

use std::time::{Duration, Instant};

use crate::host::{runtime, scale_timeout};
use crate::{Container, Exec};

/// Prints a line for each item, which starts with its kind.
const LIST: &str = r#"
    each() { while read -r line; do echo "$1 $line"; done; }
    for process in /proc/[0-9]*; do tr '\0\n' '  ' <"$process/cmdline"; echo; done | each process
    cat /proc/net/tcp /proc/net/tcp6 | each socket
    cat /etc/hosts /etc/hostname /etc/resolv.conf | each line
    for file in /dev/* /dev/shm/*; do [ -e "$file" ] && echo "file $file"; done"#;

const LIST_LIMIT: Duration = Duration::from_secs(30);

/// From here on, the kernel chooses a port, and another at each start.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

/// A server may be ready before it has started all its processes.
const SETTLING_TIME: Duration = Duration::from_secs(1);

pub(super) struct Inventory(Vec<Item>);

struct Item {
    shown: String,
    /// Without what differs from start to start.
    key: String,
}

impl Inventory {
    /// It is empty if the image has no shell, without which a set-up can hardly leave any of this.
    pub(super) async fn of(container: &Container) -> Self {
        let list = Exec::new(["sh", "-c", LIST]).with_user("0").with_timeout(LIST_LIMIT);
        let output = container.exec_with(list).await;
        let lines = output.iter().flat_map(|output| output.stdout().lines());
        let mut items: Vec<_> =
            lines.filter_map(|line| Item::parse(line, container.name())).collect();
        // A server's own segments of shared memory vary in number.
        items.dedup_by(|one, other| one.key == other.key && one.key.starts_with("/dev/shm/"));
        Self(items)
    }

    /// An item that the container no longer has.
    pub(super) async fn missing_from(&self, container: &Container) -> Option<&str> {
        let began = Instant::now();
        loop {
            let mut now = Self::of(container).await.0;
            let missing = self.0.iter().find(|item| {
                let found = now.iter().position(|it| it.key == item.key);
                found.map(|index| now.swap_remove(index)).is_none()
            })?;
            if began.elapsed() > scale_timeout(SETTLING_TIME) {
                return Some(&missing.shown);
            }
            runtime::run_cancellable(async { tokio::time::sleep(SETTLING_TIME / 20).await }).await;
        }
    }
}

impl Item {
    fn parse(line: &str, container: &str) -> Option<Self> {
        let (kind, text) = line.split_once(' ')?;
        let without_digits = text.replace(|it: char| it.is_ascii_digit(), "");
        let (shown, key) = match kind {
            "process" => {
                let program = text.split(' ').next()?;
                // A title such as `postgres: …` is a worker's, which comes and goes with its client.
                let is_passing =
                    program.is_empty() || program.ends_with(':') || text.contains("each()");
                // Its arguments may be secrets.
                (!is_passing).then(|| (program.to_owned(), without_digits))?
            }
            "socket" => {
                let fields: Vec<_> = text.split_whitespace().collect();
                let port = u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16).ok()?;
                let is_listening = fields.get(3) == Some(&"0A") && port < FIRST_EPHEMERAL_PORT;
                is_listening.then(|| (format!("port {port}"), format!("port {port}")))?
            }
            // Its own address may change.
            _ if text.contains(container) || text.starts_with("/dev/shm/") => {
                (text.to_owned(), without_digits)
            }
            _ => (text.to_owned(), text.to_owned()),
        };
        Some(Self { shown, key })
    }
}
