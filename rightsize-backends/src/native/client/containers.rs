use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{Native, checkpoints, images};
use crate::native::context::Context;
use crate::native::helper::{self, Task};
use crate::native::store::Store;
use crate::native::supervisor::{Plan, Request, Status};
use crate::native::wire::{self, Call};
use crate::native::{cgroup, journal};
use crate::{ContainerSpec, Exit, Failure, FailureKind, Reference, Result, State};

/// A container dies with its supervisor.
const KILLED: Exit = Exit { code: 128 + libc::SIGKILL, out_of_memory: false };

impl Native {
    pub(super) async fn create_container(&self, spec: &ContainerSpec) -> Result<()> {
        let (mut spec, machine) = (spec.clone(), self.machine.clone());
        self.with_store(move |store| {
            let name = match spec.restores {
                true => checkpoints::ours(&spec.image)?,
                false => spec.image.parse::<Reference>()?.to_string(),
            };
            for copy in &mut spec.copies {
                copy.staged = copy.staged.canonicalize()?;
            }
            let network = spec.network.as_deref().map(|name| store.network(name)).transpose()?;
            let lease = store.lease()?;
            let mut image = images::stored(store, &name)?;
            image.config.apply(&spec);
            let layers = image.layers.iter().map(|id| store.layer(id)).collect();
            let directory = store.container(&spec.name)?;
            claim(&directory, &spec.name)?;
            let launch = || {
                store.pin(&directory, &image, &lease)?;
                let listener = wire::listen(&directory).cannot("open the container's socket")?;
                let (ids, directory) = (machine.ids.clone(), directory.clone());
                let plan = Plan { machine, spec, image, directory, layers, network };
                helper::run(&ids, &Task::Supervise(Box::new(plan)), &[listener.as_fd()])
            };
            launch().inspect_err(|_| _ = remove_remains(store, &directory))
        })
        .await
    }

    /// Asks a container's supervisor.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        request: Request,
        files: &[BorrowedFd<'_>],
    ) -> Result<T> {
        let directory = self.store.container(name)?;
        ask(&directory, &request, files).await.map_err(|error| unanswered(&directory, &error))?
    }

    pub(super) async fn wait_for_exit(&self, name: &str) -> Result<Exit> {
        let directory = self.store.container(name)?;
        let status = status(&directory, Request::Watch { past: u64::MAX }).await?;
        Ok(match status.ok_or_else(|| missing(&directory))?.state {
            State::Exited(exit) => exit,
            _ => Exit { code: 0, out_of_memory: false },
        })
    }

    pub(super) async fn remove_container(&self, name: &str) -> Result<bool> {
        let directory = self.store.container(name)?;
        match ask(&directory, &Request::Remove, &[]).await {
            Ok(answer) => answer.map(|()| true),
            Err(error) if !wire::is_gone(&error) => Err(unanswered(&directory, &error)),
            Err(_) if !directory.exists() => Ok(false),
            Err(_) => {
                self.with_store(move |store| remove_remains(store, &directory)).await.map(|()| true)
            }
        }
    }
}

/// The answer to a request for the status, or `None` if there is no such container.
pub(super) async fn status(directory: &Path, request: Request) -> Result<Option<Status>> {
    match ask(directory, &request, &[]).await {
        Ok(answer) => answer.map(Some),
        Err(error) if !wire::is_gone(&error) => Err(unanswered(directory, &error)),
        Err(_) => {
            let journal_length = journal::path(directory).metadata().map_or(0, |file| file.len());
            Ok(directory
                .exists()
                .then_some(Status { state: State::Exited(KILLED), journal_length }))
        }
    }
}

async fn ask<T: DeserializeOwned>(
    directory: &Path,
    request: &Request,
    files: &[BorrowedFd<'_>],
) -> io::Result<Result<T>> {
    Call::to(directory, request, files)?.answer().await
}

pub(super) fn unanswered(directory: &Path, error: &io::Error) -> Failure {
    match (wire::is_gone(error), directory.exists()) {
        (true, false) => missing(directory),
        (true, true) => {
            Failure::new(FailureKind::NotRunning, "the container's supervisor was killed")
        }
        (false, _) => Failure::other(format!("cannot reach the container's supervisor: {error}")),
    }
}

pub(super) fn missing(directory: &Path) -> Failure {
    let name = directory.file_name().unwrap_or_default().display();
    Failure::new(FailureKind::NotFound, format!("there is no container `{name}`"))
}

fn claim(directory: &Path, name: &str) -> Result<()> {
    match fs::create_dir(directory) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Failure::new(FailureKind::AlreadyExists, format!("container `{name}` exists")))
        }
        result => result.cannot(format_args!("create `{}`", directory.display())),
    }
}

/// Removes a container that has no supervisor.
fn remove_remains(store: &Store, directory: &Path) -> Result<()> {
    // The kernel may still be killing its processes.
    let deadline = Instant::now() + Duration::from_secs(10);
    loop {
        match cgroup::remove(directory) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => break result.cannot("remove the container's cgroup")?,
        }
    }
    store.delete(directory).map(drop)
}
