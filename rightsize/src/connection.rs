//! The backend of this process, chosen once.

use std::fmt::Display;
use std::sync::Arc;

use rightsize_backends::{Backend, Capabilities, Driver, Failure, FailureKind};
use tokio::sync::OnceCell;

use crate::settings::settings;
use crate::{Error, Result, cleanup, engine};

pub(crate) struct Connection {
    pub(crate) name: &'static str,
    pub(crate) backend: Arc<dyn Backend>,
}

/// What the backend in use can do.
pub async fn capabilities() -> Result<Capabilities> {
    Ok(Connection::get().await?.backend.capabilities())
}

/// The name of the backend in use, as `RIGHTSIZE_BACKEND` spells it.
pub async fn backend_name() -> Result<&'static str> {
    Ok(Connection::get().await?.name)
}

/// Its name in ledgers, and everywhere else.
const MICROSANDBOX: (&str, &str) = ("msb", "microsandbox");

static CONNECTION: OnceCell<Result<Connection, Vec<String>>> = OnceCell::const_new();

impl Connection {
    /// Connects on first use, and then sweeps up after dead runs.
    pub(crate) async fn get() -> Result<&'static Self> {
        let outcome = match CONNECTION.get() {
            Some(outcome) => outcome,
            None => {
                settings().check()?;
                let drivers = candidates()?;
                engine::finish(CONNECTION.get_or_init(|| first_usable(drivers))).await
            }
        };
        outcome.as_ref().map_err(|attempts| Error::NoBackend { attempts: attempts.clone() })
    }

    /// Makes this what [`get`](Self::get) gives, with no choice and no sweep.
    #[cfg(feature = "cli")]
    pub(crate) fn use_for_process(self) {
        let _ = CONNECTION.set(Ok(self));
    }

    /// The connection, if one has been made.
    pub(crate) fn existing() -> Option<&'static Self> {
        CONNECTION.get()?.as_ref().ok()
    }

    /// Other rightsize libraries take a run under any other spelling for corrupt, and reap it.
    pub(crate) fn name_in_ledger(&self) -> &'static str {
        if self.name == MICROSANDBOX.1 { MICROSANDBOX.0 } else { self.name }
    }

    pub(crate) fn require(&self, capable: bool, feature: &str) -> Result<()> {
        if capable { Ok(()) } else { Err(self.failed("", Failure::unsupported(feature))) }
    }

    /// Turns a driver's failure into our error. `operation` completes "cannot …".
    pub(crate) fn failed(&self, operation: impl Display, failure: Failure) -> Error {
        if failure.kind != FailureKind::Unsupported {
            return Error::Backend { operation: operation.to_string(), failure };
        }
        let hint = failure.hint.unwrap_or_else(|| {
            "choose another with `RIGHTSIZE_BACKEND`, or ask `rightsize::capabilities()` first"
                .to_owned()
        });
        Error::Unsupported { backend: self.name, feature: failure.message, hint }
    }
}

pub(crate) fn candidates() -> Result<Vec<&'static Driver>> {
    let Some(name) = &settings().backend else {
        return Ok(Driver::automatic().collect());
    };
    let driver = Driver::all().find(|driver| driver.name().eq_ignore_ascii_case(name));
    driver.map(|driver| vec![driver]).ok_or_else(|| {
        let known: Vec<String> = Driver::all().map(|it| format!("`{}`", it.name())).collect();
        Error::invalid(
            format!("`RIGHTSIZE_BACKEND={name}` names no backend of this build"),
            format!("unset it, or choose one of {}; each is a cargo feature", known.join(", ")),
        )
    })
}

async fn first_usable(drivers: Vec<&'static Driver>) -> Result<Connection, Vec<String>> {
    let mut attempts = Vec::new();
    for driver in drivers {
        match driver.connect().await {
            Ok(backend) => {
                let connection = Connection { name: driver.name(), backend };
                cleanup::sweep(&connection).await;
                return Ok(connection);
            }
            Err(failure) => attempts.push(format!("{}: {failure}", driver.name())),
        }
    }
    if attempts.is_empty() {
        attempts.push("none is built in\nhint: enable the cargo feature `docker`".to_owned());
    }
    Err(attempts)
}

/// Whether a stored backend name, which other rightsize libraries may have written, means `name`.
pub(crate) fn is_backend(stored: &str, name: &str) -> bool {
    stored == name || (stored, name) == MICROSANDBOX
}
