use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use rightsize_backends::Failure;

/// Any error, as seeds and resources return it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The result of a call to rightsize.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong.
///
/// The message holds the cause and any known remedy. `Debug` prints it too, since that is what
/// `unwrap` and a test that returns `Err` show.
///
/// A container's output is quoted without colour codes, up to 50 lines of 2,000 characters.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    /// A setting or argument that can never work.
    #[error("{problem}\nhint: {hint}")]
    #[non_exhaustive]
    InvalidInput { problem: String, hint: String },

    /// Neither the named backend nor any automatic one can be used.
    #[error("no backend is usable{}", indented(.attempts))]
    #[non_exhaustive]
    NoBackend { attempts: Vec<String> },

    /// The backend failed.
    ///
    /// ```
    /// use rightsize::{Error, Failure, FailureKind};
    ///
    /// fn may_pass(error: &Error) -> bool {
    ///     matches!(error, Error::Backend { failure: Failure { kind: FailureKind::Transient, .. }, .. })
    /// }
    /// ```
    #[error("cannot {operation}: {failure}")]
    #[non_exhaustive]
    Backend { operation: String, failure: Failure },

    /// The backend lacks a capability.
    #[error("the `{backend}` backend does not support {feature}\nhint: {hint}")]
    #[non_exhaustive]
    Unsupported { backend: &'static str, feature: String, hint: String },

    /// `require_isolation` was asked of a backend whose containers share a kernel.
    #[error(
        "the container requires hardware isolation (`require_isolation`), which the `{backend}` \
         backend does not give\n\
         hint: set `RIGHTSIZE_BACKEND` to a backend that runs virtual machines"
    )]
    #[non_exhaustive]
    IsolationRequired { backend: &'static str },

    /// A file of this machine cannot be used.
    #[error("cannot {operation} `{}`: {cause}{}", .path.display(), where_it_starts(.path, .cause))]
    #[non_exhaustive]
    Io { operation: &'static str, path: PathBuf, cause: io::Error },

    /// A member of the network already has the alias.
    #[error(
        "the alias `{alias}` is taken on network `{network}`\n\
         hint: give each test a network of its own, or use `internal_addr`, which is unique"
    )]
    #[non_exhaustive]
    AliasInUse { alias: String, network: String },

    /// The container has exited, or has been halted, paused or stopped.
    #[error("container `{container}` is not running")]
    #[non_exhaustive]
    NotRunning { container: String },

    /// The port was not exposed.
    #[error(
        "container `{container}` does not expose {protocol} port {port}\n\
         hint: add it with `with_exposed_port` or `with_exposed_udp_port`"
    )]
    #[non_exhaustive]
    PortNotExposed { container: String, port: u16, protocol: &'static str },

    /// A wait did not pass in time.
    #[error(
        "container `{container}` ({image}) is not ready after {timeout:?}, waiting for {condition}: \
         {reason}{}\nhint: {hint}",
        last_lines(.logs)
    )]
    #[non_exhaustive]
    WaitTimeout {
        container: String,
        image: Box<str>,
        condition: Box<str>,
        timeout: Duration,
        reason: Box<str>,
        logs: Box<[String]>,
        hint: Box<str>,
    },

    /// The container exited while it was needed.
    #[error(
        "container `{container}` ({image}) exited with code {exit_code} while waiting for \
         {condition}{}{}",
        last_lines(.logs),
        .hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    Exited {
        container: String,
        image: Box<str>,
        exit_code: i32,
        condition: Box<str>,
        logs: Box<[String]>,
        hint: Option<String>,
    },

    /// A command outlasted its timeout and was killed.
    #[error("`{program}` in container `{container}` was killed after {timeout:?}")]
    #[non_exhaustive]
    ExecTimeout { container: String, program: String, timeout: Duration },

    /// A command that was [checked](crate::ExecOutput::check) exited with another code than 0.
    #[error("`{program}` exited with code {exit_code}{}", last_lines(.output))]
    #[non_exhaustive]
    CommandFailed { program: String, exit_code: i32, output: Box<[String]> },

    /// A seed, or a module's own set-up, failed.
    #[error("cannot set up container `{container}`: {}", Chain(&**.cause))]
    #[non_exhaustive]
    Seed { container: String, cause: BoxError },

    /// A fixture that [`start`](crate::start()) needs has failed.
    #[error("{message}")]
    #[non_exhaustive]
    Fixture { message: String },

    /// A service of a stack failed. `place` is the file and line that describe it.
    #[error("service `{service}` ({place}) failed to start: {cause}")]
    #[non_exhaustive]
    Service { service: String, place: String, cause: Box<Error> },

    /// SQL that was [run in a fork](crate::modules::Database::execute) failed.
    #[error("cannot execute SQL in database `{database}`: {}", Chain(&**.cause))]
    #[non_exhaustive]
    Sql { database: String, cause: BoxError },

    /// The call would disturb the other tests that use a shared container or network. `container` is
    /// the name of either.
    #[error(
        "cannot {operation} {noun} `{container}`, which other tests share\n\
         hint: use a fixture without `#[shared]`"
    )]
    #[non_exhaustive]
    Shared { container: String, noun: &'static str, operation: &'static str },

    /// Reuse was combined with something that ends with the run.
    #[error("a reused container cannot {conflict}\nhint: remove `with_reuse`")]
    #[non_exhaustive]
    ReuseConflict { conflict: &'static str },

    /// The checkpoint was captured by another backend.
    #[error(
        "the checkpoint was captured by the `{captured_by}` backend, but `{backend}` is in use\n\
         hint: set `RIGHTSIZE_BACKEND={captured_by}`, or capture it again"
    )]
    #[non_exhaustive]
    CheckpointMismatch { captured_by: String, backend: &'static str },

    /// The backend no longer has the checkpoint.
    #[error("checkpoint `{reference}` no longer exists\nhint: capture it again")]
    #[non_exhaustive]
    CheckpointMissing { reference: String },

    /// The file is not a checkpoint archive that this version reads.
    #[error("`{}` is not a checkpoint archive: {reason}", .path.display())]
    #[non_exhaustive]
    InvalidArchive { path: PathBuf, reason: String },
}

impl Error {
    /// An [`InvalidInput`](Self::InvalidInput), for a [module](crate::Module) that refuses a
    /// setting.
    pub fn invalid(problem: impl Display, hint: impl Display) -> Self {
        Self::InvalidInput { problem: problem.to_string(), hint: hint.to_string() }
    }

    /// A [`Service`](Self::Service) with this as its cause, for a resource that starts several containers.
    #[doc(hidden)]
    pub fn in_service(self, service: impl Display, place: impl Display) -> Self {
        Self::Service { service: service.to_string(), place: place.to_string(), cause: self.into() }
    }

    /// For a parser's failure.
    pub(crate) fn refused(failure: Failure) -> Self {
        Self::invalid(failure.message, failure.hint.unwrap_or_default())
    }

    /// Makes an [`Io`](Self::Io) in `map_err`. `operation` completes "cannot … `path`".
    pub fn io(operation: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { operation, path: path.to_owned(), cause }
    }
}

impl Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

/// Displays an error with its causes.
pub(crate) struct Chain<'a>(pub(crate) &'a (dyn std::error::Error + 'static));

impl Display for Chain<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.0)?;
        self.0.source().iter().try_for_each(|cause| write!(formatter, ": {}", Chain(*cause)))
    }
}

/// A caught panic, as an error.
pub(crate) fn panic_error(payload: &(dyn Any + Send)) -> BoxError {
    let message = payload.downcast_ref::<String>().map(String::as_str);
    let message = message.or_else(|| payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", message.unwrap_or("with no message")).into()
}

/// In a workspace it is easy to take a relative path for one that starts at the root.
fn where_it_starts(path: &Path, cause: &io::Error) -> String {
    match env::current_dir() {
        Ok(directory) if path.is_relative() && cause.kind() == io::ErrorKind::NotFound => {
            format!("\nhint: a relative path starts at `{}`", directory.display())
        }
        _ => String::new(),
    }
}

/// Each line on a line of its own, after a line break.
pub(crate) fn indented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("\n  {}", line.replace('\n', "\n  "))).collect()
}

pub(crate) fn last_lines(logs: &[String]) -> String {
    match logs {
        [] => "\nit has written no output".to_owned(),
        lines => format!("\nits last output:{}", indented(lines)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_relative_path_says_where_it_starts() {
        let message =
            |path: &Path, kind: io::ErrorKind| Error::io("read", path)(kind.into()).to_string();
        let directory = env::current_dir().unwrap();
        let hint = format!("\nhint: a relative path starts at `{}`", directory.display());
        assert!(message("migration".as_ref(), io::ErrorKind::NotFound).ends_with(&hint));
        assert!(!message("migration".as_ref(), io::ErrorKind::PermissionDenied).contains("hint"));
        assert!(!message(&directory.join("migration"), io::ErrorKind::NotFound).contains("hint"));
    }
}
