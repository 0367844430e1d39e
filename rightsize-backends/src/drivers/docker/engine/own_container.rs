//! Which of the engine's containers this process is in, if any.

use std::fs;

use super::Transport;
use super::descriptions::Container;

/// A container from one start to the next exit.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Life {
    pub(crate) id: String,
    /// That of its first process, which a restart replaces.
    pub(crate) pid: i64,
}

impl Life {
    /// `None` unless it runs.
    pub(crate) fn of(container: &Container) -> Option<Self> {
        let pid = container.state.pid;
        (pid != 0).then(|| Self { id: container.id.clone(), pid })
    }
}

/// The container whose network this process has.
pub(super) async fn inspect(engine: &Transport) -> Option<Container> {
    let mounts = fs::read_to_string("/proc/self/mountinfo").ok()?;
    engine.container(container_id(&mounts)?).await.ok()
}

/// That one, and all that have joined its network. They share its `/etc/hostname`, so this process
/// may be in any of them.
pub(super) async fn candidates(engine: &Transport, owner: &Container) -> Option<Vec<Life>> {
    let (joined, mut lives) = (format!("container:{}", owner.id), Vec::new());
    lives.extend(Life::of(owner));
    for other in engine.running_containers().await.ok()? {
        if other.host_config.network_mode == joined {
            lives.extend(Life::of(&engine.container(&other.id).await.ok()?));
        }
    }
    Some(lives)
}

/// Engines mount `/etc/hostname` from a directory that is named after the container.
fn container_id(mounts: &str) -> Option<&str> {
    let source = mounts.lines().find_map(|line| {
        let mut fields = line.split(' ').skip(3);
        fields.next().filter(|_| fields.next() == Some("/etc/hostname"))
    })?;
    source
        .rsplit('/')
        .find(|name| name.len() == 64 && name.bytes().all(|it| it.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_its_own_container_and_not_those_that_the_machine_runs() {
        let id = "0f".repeat(32);
        for (source, target, expected) in [
            (format!("/var/lib/docker/containers/{id}/hostname"), "/etc/hostname", Some(&*id)),
            (format!("/overlay-containers/{id}/userdata/hostname"), "/etc/hostname", Some(&*id)),
            (format!("/var/lib/docker/containers/{id}/hostname"), "/mnt/etc/hostname", None),
            ("/hostname".to_owned(), "/etc/hostname", None),
        ] {
            let mounts =
                format!("1 0 8:1 / / rw - ext4 a rw\n2 1 8:1 {source} {target} rw - ext4 a rw");
            assert_eq!(container_id(&mounts), expected);
        }
    }
}
