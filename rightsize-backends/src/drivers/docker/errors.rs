//! Sorts the engine's errors. Its status codes say little, so its wording decides.

use bollard::errors::Error;

use crate::{Failure, FailureKind, Result};

const SIGNATURES: &[(&str, FailureKind)] = &[
    ("address already in use", FailureKind::PortInUse),
    ("port is already allocated", FailureKind::PortInUse),
    ("ports are not available", FailureKind::PortInUse),
    ("is already in use by container", FailureKind::AlreadyExists),
    ("that name is already in use", FailureKind::AlreadyExists),
    // Podman gives these with 500 while it removes the container.
    ("no such container", FailureKind::NotFound),
    ("has already been removed", FailureKind::NotFound),
    ("is not running", FailureKind::NotRunning),
    ("container state improper", FailureKind::NotRunning),
    ("is paused", FailureKind::NotRunning),
    ("holding the xtables lock", FailureKind::Transient),
    ("resource temporarily unavailable", FailureKind::Transient),
];

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, message) = match error {
            Error::DockerResponseServerError { status_code, message } => (status_code, message),
            Error::DockerStreamError { error } => (0, error),
            other => return Self::other(format!("the engine failed: {}", root_cause(&other))),
        };
        let lowercase = message.to_lowercase();
        let kind = match SIGNATURES.iter().find(|(signature, _)| lowercase.contains(signature)) {
            Some(&(_, kind)) => kind,
            None if status == 404 => FailureKind::NotFound,
            None => FailureKind::Other,
        };
        Self::new(kind, message.trim_end())
    }
}

/// Turns "no such thing" into `None`.
pub(super) fn found<T>(result: Result<T, impl Into<Failure>>) -> Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
