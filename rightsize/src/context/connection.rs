//! The backend of this process, chosen once.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rightsize_backends::{Backend, Driver, Failure, FailureKind};

use super::Context;
use super::choice::Choice;
use crate::host::{self, runtime};
use crate::{Error, Result};

/// Starts the name of a reused container.
pub(crate) const REUSED_PREFIX: &str = "rz-reuse-";

const MICROSANDBOX: &str = "microsandbox";
const MICROSANDBOX_IN_LEDGERS: &str = "msb";

const NO_FALLBACK: &str = "no other is tried, since that one is named or installed\n\
                           hint: to use another, name it in `RIGHTSIZE_BACKEND`";

pub(crate) struct Connection {
    pub(crate) name: &'static str,
    pub(crate) backend: Arc<dyn Backend>,
}

impl Context {
    /// Chooses the backend on first use.
    pub(crate) async fn connect(&'static self) -> Result<&'static Connection> {
        let outcome = match self.connection.get() {
            Some(outcome) => outcome,
            None => {
                self.settings.check()?;
                host::check_cache()?;
                let drivers = self.candidate_drivers()?;
                let choice = self.connection.get_or_init(|| self.choose(drivers));
                runtime::run_to_completion(choice).await
            }
        };
        outcome.as_ref().map_err(|attempts| Error::NoBackend { attempts: attempts.clone() })
    }

    /// An engine may come or go during a run, and its processes must agree all the same.
    async fn choose(&self, mut drivers: Vec<&'static Driver>) -> Result<Connection, Vec<String>> {
        let Some(runner) = self.runner().filter(|_| self.settings.backend.is_none()) else {
            return first_usable(drivers).await;
        };
        let earlier = Choice::of_run(runner);
        let chosen = drivers
            .iter()
            .find(|it| earlier.as_ref().is_some_and(|choice| choice.backend == it.name()));
        if let Some(&chosen) = chosen {
            drivers = vec![chosen];
        }
        let connection = first_usable(drivers.clone()).await?;
        let Choice { backend, endpoint, .. } =
            earlier.unwrap_or_else(|| Choice::propose(runner, &connection));
        let agrees = backend == connection.name && endpoint == connection.backend.endpoint();
        // A test binary with other features may lack the run's backend.
        if agrees || drivers.iter().all(|driver| driver.name() != backend) {
            return Ok(connection);
        }
        let place = endpoint.map(|it| format!(" at `{it}`")).unwrap_or_default();
        Err(vec![format!(
            "{backend}: this run has begun on it{place}, and this process finds another\n\
             hint: run the tests again"
        )])
    }

    /// Makes this what [`connect`](Self::connect) gives, whatever the settings say.
    #[cfg(feature = "cli")]
    pub(crate) fn use_connection(&self, connection: Connection) {
        let _ = self.connection.set(Ok(connection));
    }

    pub(crate) fn existing_connection(&self) -> Option<&Connection> {
        self.connection.get()?.as_ref().ok()
    }

    /// The driver that `RIGHTSIZE_BACKEND` names, or else those that are tried in turn.
    pub(crate) fn candidate_drivers(&self) -> Result<Vec<&'static Driver>> {
        let Some(name) = &self.settings.backend else {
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
}

impl Connection {
    /// Other rightsize libraries take a run under any other spelling for corrupt, and reap it.
    pub(crate) fn name_in_ledger(&self) -> &'static str {
        if self.name == MICROSANDBOX { MICROSANDBOX_IN_LEDGERS } else { self.name }
    }

    /// Eight hexadecimal digits that tell it from this cache's other engines.
    pub(crate) fn engine_id(&self) -> String {
        engine_id(self.name, self.backend.endpoint().as_deref())
    }

    pub(crate) fn staging_directory(&self, container: &str) -> PathBuf {
        staging_directory(container, self.name, self.backend.endpoint().as_deref())
    }

    pub(crate) fn remove_staged(&self, container: &str) {
        let _ = host::delete_tree(&self.staging_directory(container));
        let _ = fs::remove_dir(host::staging_directory(container));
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

fn engine_id(backend: &str, endpoint: Option<&str>) -> String {
    host::json::digest(&(backend, endpoint, host::process::machine()))[..8].to_owned()
}

/// Where a container's files on this machine are kept for as long as it lasts. A reused one has the
/// same name on every engine.
pub(crate) fn staging_directory(container: &str, backend: &str, endpoint: Option<&str>) -> PathBuf {
    let directory = host::staging_directory(container);
    if container.starts_with(REUSED_PREFIX) {
        directory.join(engine_id(backend, endpoint))
    } else {
        directory
    }
}

async fn first_usable(drivers: Vec<&'static Driver>) -> Result<Connection, Vec<String>> {
    let (mut attempts, has_others) = (Vec::new(), drivers.len() > 1);
    for driver in drivers {
        match driver.connect().await {
            Ok(backend) => return Ok(Connection { name: driver.name(), backend }),
            Err(failure) => {
                attempts.push(format!("{}: {failure}", driver.name()));
                if failure.kind == FailureKind::Unreachable {
                    attempts.extend(has_others.then(|| NO_FALLBACK.to_owned()));
                    break;
                }
            }
        }
    }
    if attempts.is_empty() {
        attempts.push("none is built in\nhint: enable the cargo feature `docker`".to_owned());
    }
    Err(attempts)
}

/// Whether a stored backend name, which other rightsize libraries may have written, means `name`.
pub(crate) fn is_backend(stored: &str, name: &str) -> bool {
    stored == name || (stored == MICROSANDBOX_IN_LEDGERS && name == MICROSANDBOX)
}
