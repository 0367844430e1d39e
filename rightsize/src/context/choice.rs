//! The backend that a run's first process has found, which the others must use too.

use std::env;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Connection, LONGEST_RUN};
use crate::host::process::{Process, machine, pid_namespace};
use crate::host::{self, json};

#[derive(Serialize, Deserialize)]
pub(super) struct Choice {
    runner: Process,
    /// The machine and the namespace in which the runner can be seen.
    place: (String, Option<String>),
    pub(super) backend: String,
    pub(super) endpoint: Option<String>,
}

impl Choice {
    pub(super) fn of_run(runner: &Process) -> Option<Self> {
        json::read(&path(runner))
    }

    /// Gives the run's choice, which is this one unless another process has been quicker.
    pub(super) fn propose(runner: &Process, connection: &Connection) -> Self {
        let choice = Self {
            runner: runner.clone(),
            place: (machine(), pid_namespace()),
            backend: connection.name.to_owned(),
            endpoint: connection.backend.endpoint(),
        };
        let _lock = host::Lock::acquire(&host::cache_dir().join("choices.lock"));
        Self::of_run(runner).unwrap_or_else(|| {
            // A cache that cannot be written is reported by whoever needs it most.
            let _ = json::write(&path(runner), &choice);
            choice
        })
    }
}

/// Removes the choices of the runs that are over.
pub(crate) fn sweep() {
    let here = (machine(), pid_namespace());
    let is_over = |Choice { runner, place, .. }| match place == here {
        true => !runner.is_alive(),
        false => runner.started.elapsed().is_ok_and(|age| age > LONGEST_RUN),
    };
    for file in fs::read_dir(directory()).into_iter().flatten().flatten() {
        if json::read(&file.path()).is_some_and(is_over) {
            let _ = fs::remove_file(file.path());
        }
    }
}

/// A test may start a process with other settings, which then chooses for itself.
fn path(runner: &Process) -> PathBuf {
    let says_where_to_look = |name: &str| {
        name.starts_with("DOCKER_") || matches!(name, "HOME" | "PATH" | "XDG_RUNTIME_DIR")
    };
    let mut settings: Vec<_> =
        env::vars_os().filter(|(name, _)| name.to_str().is_some_and(says_where_to_look)).collect();
    settings.sort();
    directory().join(format!("{}.json", json::digest(&(runner.pid, &runner.stamp, settings))))
}

fn directory() -> PathBuf {
    host::cache_dir().join("choices")
}
