//! The run: everything that one `cargo test` or `cargo nextest run` starts.

use std::path::PathBuf;
use std::sync::LazyLock;

use rightsize_backends::host;

use crate::cleanup::process_id;
use crate::connection::Connection;
use crate::process::Process;
use crate::settings::{Reaper, settings};

/// The nearest runner among this process's ancestors. The direct parent may be a wrapper.
pub(crate) fn runner() -> Option<&'static Process> {
    static RUNNER: LazyLock<Option<Process>> = LazyLock::new(|| {
        let current = Process::current().filter(|_| !settings().run_is_process)?;
        current.ancestors().find(|it| matches!(&*it.name, "cargo" | "cargo-nextest"))
    });
    RUNNER.as_ref()
}

/// The same in every process of this run, and in no other run.
pub(crate) fn mark() -> String {
    runner().map_or_else(|| process_id().to_owned(), |it| format!("{:?}", (it.pid, &it.stamp)))
}

/// A run that spans processes, and has a keeper to end it.
pub(crate) struct Run {
    pub(crate) id: String,
}

impl Run {
    /// `None` where this process is a run of its own.
    pub(crate) fn current(connection: &Connection) -> Option<Self> {
        let runner = runner().filter(|_| settings().reaper == Reaper::Keeper)?;
        Some(Self { id: id(runner, connection, "shared") })
    }

    /// Where the run's processes leave things for one another.
    pub(crate) fn directory(&self) -> PathBuf {
        directory(&self.id)
    }
}

pub(crate) fn directory(run_id: &str) -> PathBuf {
    host::cache_dir().join("shared").join(run_id)
}

/// Eight hexadecimal digits on which all of `owner`'s descendants agree.
pub(crate) fn id(owner: &Process, connection: &Connection, purpose: &str) -> String {
    let endpoint = connection.backend.endpoint();
    let facts = (owner.pid, &owner.stamp, connection.name, endpoint, purpose);
    host::sha256(format!("{facts:?}"))[..8].to_owned()
}

/// `count` random hexadecimal digits, whatever seed a test has given `fastrand`.
pub(crate) fn random_hex(count: usize) -> String {
    let mut rng = rng();
    (0..count).map(|_| rng.digit(16)).collect()
}

pub(crate) fn rng() -> fastrand::Rng {
    use std::hash::{BuildHasher, RandomState};
    fastrand::Rng::with_seed(RandomState::new().hash_one(()))
}
