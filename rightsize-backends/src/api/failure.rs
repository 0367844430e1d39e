use std::fmt::{self, Display};
use std::io;

use serde::{Deserialize, Serialize};

/// The result of a driver's call.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a driver's call failed, sorted by what the caller can do about it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub struct Failure {
    /// What kind of failure this is.
    pub kind: FailureKind,
    /// The cause: lowercase, without a final period.
    pub message: String,
    /// The remedy, if one is known.
    pub hint: Option<String>,
}

/// The kinds of [`Failure`] that rightsize treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FailureKind {
    /// There is no such container, image or path.
    NotFound,
    /// The container's name is taken. The container that has it is left alone.
    AlreadyExists,
    /// The call needs a running container.
    NotRunning,
    /// Something else has bound one of the host ports. The container is removed and other ports are
    /// tried, five attempts in all.
    PortInUse,
    /// The same call may well succeed a moment later. The container is removed,
    /// [`heal`](crate::Backend::heal) is called, the image is fetched if that has removed it, and
    /// the start is tried again. A build is simply tried again.
    Transient,
    /// A command outlasted its timeout and was killed.
    TimedOut,
    /// The backend cannot do this.
    Unsupported,
    /// The backend is named or installed, yet cannot be used. No other is tried in its place.
    Unreachable,
    /// Anything else.
    Other,
}

impl Failure {
    /// A failure of the given kind.
    pub fn new(kind: FailureKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None }
    }

    /// A failure that no retry will mend.
    pub fn other(message: impl Display) -> Self {
        Self::new(FailureKind::Other, message)
    }

    /// A refusal of `feature`, which is a noun phrase such as "checkpoints".
    pub fn unsupported(feature: impl Display) -> Self {
        Self::new(FailureKind::Unsupported, feature)
    }

    /// Adds the remedy.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(formatter, "\nhint: {hint}"))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::other(error)
    }
}
