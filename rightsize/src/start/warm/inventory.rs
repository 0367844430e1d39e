//! What a set-up can leave in any container that no state holds: processes, listening ports, files
//! in `/dev`, and lines in the files that the backend writes at each start.

use std::time::{Duration, Instant};

use crate::host::{runtime, scale_timeout};
use crate::{Container, Error, Exec, Result};

/// Prints a line for each item, which starts with its kind. A process's state is read before its
/// command line, so that one which is asleep is named for what it has become.
const LIST: &str = r#"
    each() { while read -r line; do printf '%s %s\n' "$1" "$line"; done; }
    for process in /proc/[0-9]*; do
        read -r stat <"$process/stat" || stat=X
        printf '%.1s ' "${stat##*) }"; tr '\0\n' '  ' <"$process/cmdline"; echo
    done | each process
    cat /proc/net/tcp /proc/net/tcp6 | each socket
    cat /etc/hosts /etc/hostname /etc/resolv.conf | each line
    for file in /dev/* /dev/shm/*; do [ -e "$file" ] && echo "file $file"; done"#;

const LIST_LIMIT: Duration = Duration::from_secs(30);

/// From here on, the kernel chooses a port, and another at each start.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

/// A server may be ready before it has started all its processes.
const SETTLING_TIME: Duration = Duration::from_secs(1);

const PAUSE: Duration = Duration::from_millis(50);

/// A server that is always at work is taken as it is after so many listings.
const MOST_LISTINGS: usize = 10;

/// The states of proc_pid_stat(5) for a process that runs, waits for a disk, or has just gone.
const RESTLESS_STATES: [&str; 3] = ["R", "D", "X"];

pub(super) struct Inventory(Vec<Item>);

struct Item {
    shown: String,
    /// Without what differs from start to start.
    key: String,
    is_restless: bool,
}

impl Inventory {
    /// Waits for the processes to come to rest. One that is starting has its parent's command line
    /// until its `exec`, and none during it, so it would be taken for lost, or be overlooked.
    pub(super) async fn of(container: &Container) -> Result<Self> {
        let mut items = list(container).await?;
        for _ in 1..MOST_LISTINGS {
            if !items.iter().any(|item| item.is_restless) {
                break;
            }
            runtime::sleep(PAUSE).await;
            items = list(container).await?;
        }
        // A process that has ended has no command line.
        items.retain(|item| !item.shown.is_empty());
        // A server's own segments of shared memory vary in number.
        items.dedup_by(|one, other| one.key == other.key && one.key.starts_with("/dev/shm/"));
        Ok(Self(items))
    }

    /// An item that the container no longer has.
    pub(super) async fn missing_from(&self, container: &Container) -> Result<Option<&str>> {
        let began = Instant::now();
        loop {
            let mut now = Self::of(container).await?.0;
            let missing = self.0.iter().find(|item| {
                let found = now.iter().position(|it| it.key == item.key);
                found.map(|index| now.swap_remove(index)).is_none()
            });
            if missing.is_none() || began.elapsed() > scale_timeout(SETTLING_TIME) {
                return Ok(missing.map(|item| item.shown.as_str()));
            }
            runtime::sleep(PAUSE).await;
        }
    }
}

/// It is empty if the image has no shell, without which a set-up can hardly leave any of this.
async fn list(container: &Container) -> Result<Vec<Item>> {
    let list = Exec::new(["sh", "-c", LIST]).with_user("0").with_timeout(LIST_LIMIT);
    let output = match container.exec_with(list).await {
        Err(Error::NotRunning { .. }) => return Ok(Vec::new()),
        output => output?,
    };
    Ok(output.stdout().lines().filter_map(|line| Item::parse(line, container.name())).collect())
}

impl Item {
    fn parse(line: &str, container: &str) -> Option<Self> {
        let (kind, text) = line.split_once(' ')?;
        let (shown, key) = match kind {
            "process" => return Self::of_process(text),
            "socket" => {
                let fields: Vec<_> = text.split_whitespace().collect();
                let port = u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16).ok()?;
                let is_listening = fields.get(3) == Some(&"0A") && port < FIRST_EPHEMERAL_PORT;
                is_listening.then(|| (format!("port {port}"), format!("port {port}")))?
            }
            // Its own address may change.
            _ if text.contains(container) || text.starts_with("/dev/shm/") => {
                (text.to_owned(), without_digits(text))
            }
            _ => (text.to_owned(), text.to_owned()),
        };
        Some(Self { shown, key, is_restless: false })
    }

    fn of_process(text: &str) -> Option<Self> {
        let (state, command) = text.split_once(' ').unwrap_or((text, ""));
        let program = command.split(' ').next()?;
        // A title such as `postgres: …` is a worker's, which comes and goes with its client.
        let is_passing = program.ends_with(':') || command.contains("each()");
        (!is_passing).then(|| Self {
            // Its arguments may be secrets.
            shown: program.to_owned(),
            key: without_digits(command),
            is_restless: RESTLESS_STATES.contains(&state),
        })
    }
}

fn without_digits(text: &str) -> String {
    text.replace(|it: char| it.is_ascii_digit(), "")
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    /// Debian's `sh`, unlike BusyBox's, has an `echo` that expands the escapes in a command line.
    #[test]
    fn a_listing_has_other_processes_and_none_of_its_own() {
        let output = Command::new("sh").args(["-c", LIST]).output().unwrap();
        let listing = String::from_utf8_lossy(&output.stdout);
        let items = listing.lines().filter_map(|line| Item::parse(line, "rz-container"));
        let keys: Vec<_> = items.map(|item| item.key).collect();
        let this_program = without_digits(&std::env::args().next().unwrap());
        assert!(keys.iter().any(|key| key.starts_with(&this_program)));
        assert!(!keys.iter().any(|key| key.contains("done | each process")));
    }
}
