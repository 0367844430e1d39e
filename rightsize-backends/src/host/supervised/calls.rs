//! Calls to the supervisor of the container that has a given directory.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::Context;
use super::journal;
use super::status::{Query, Status};
use super::wire::{self, Call};
use crate::{Exit, Failure, FailureKind, Result, State};

/// A container dies with its supervisor.
pub(crate) const KILLED: Exit = Exit { code: 128 + libc::SIGKILL, out_of_memory: false };

/// What a request for removal came upon.
pub(crate) enum Found {
    /// A supervisor, which has removed everything.
    Supervised,
    /// What a supervisor that was killed has left.
    Remains,
    Nothing,
}

pub(crate) async fn call<T: DeserializeOwned>(
    directory: &Path,
    request: &impl Serialize,
    files: &[BorrowedFd<'_>],
) -> Result<T> {
    ask(directory, request, files).await.map_err(|error| unanswered(directory, &error))?
}

pub(crate) async fn state(directory: &Path) -> Result<Option<State>> {
    Ok(status(directory, Query::Now).await?.map(|status| status.state))
}

pub(crate) async fn wait(directory: &Path) -> Result<Exit> {
    let status = status(directory, Query::Watch { past: u64::MAX }).await?;
    Ok(match status.ok_or_else(|| missing(directory))?.state {
        State::Exited(exit) => exit,
        _ => Exit { code: 0, out_of_memory: false },
    })
}

pub(crate) async fn remove(directory: &Path, request: &impl Serialize) -> Result<Found> {
    match ask(directory, request, &[]).await {
        Ok(answer) => answer.map(|()| Found::Supervised),
        Err(error) if !wire::is_gone(&error) => Err(unanswered(directory, &error)),
        Err(_) if directory.exists() => Ok(Found::Remains),
        Err(_) => Ok(Found::Nothing),
    }
}

/// The answer to a query, or `None` if there is no such container.
pub(crate) async fn status(directory: &Path, query: Query) -> Result<Option<Status>> {
    match ask(directory, &query, &[]).await {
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
    request: &impl Serialize,
    files: &[BorrowedFd<'_>],
) -> io::Result<Result<T>> {
    Call::to(directory, request, files)?.answer().await
}

pub(crate) fn unanswered(directory: &Path, error: &io::Error) -> Failure {
    match (wire::is_gone(error), directory.exists()) {
        (true, false) => missing(directory),
        (true, true) => {
            Failure::new(FailureKind::NotRunning, "the container's supervisor was killed")
        }
        (false, _) => Failure::other(format!("cannot reach the container's supervisor: {error}")),
    }
}

pub(crate) fn missing(directory: &Path) -> Failure {
    let name = directory.file_name().unwrap_or_default().display();
    Failure::new(FailureKind::NotFound, format!("there is no container `{name}`"))
}

pub(crate) fn claim(directory: &Path, name: &str) -> Result<()> {
    match fs::create_dir(directory) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Failure::new(FailureKind::AlreadyExists, format!("container `{name}` exists")))
        }
        result => result.cannot(format_args!("create `{}`", directory.display())),
    }
}
