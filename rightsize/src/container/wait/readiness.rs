//! What each start of a container waits for.

use std::sync::Mutex;
use std::time::Duration;

use rightsize_backends::ImageInfo;

use super::{Kind, Wait};
use crate::host::lock;
use crate::spec::strings;
use crate::{Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Readiness {
    pub(super) waits: Vec<Wait>,
    pub(super) timeout: Duration,
    /// Whether an exit with 0 counts as ready.
    pub(crate) may_complete: bool,
    /// The `Test` of the image's `HEALTHCHECK`.
    pub(crate) healthcheck: Vec<String>,
    /// The bytes that each stream had before the latest start, which a log wait passes over.
    earlier_output: Mutex<[u64; 2]>,
}

impl Readiness {
    pub(crate) fn new(waits: &[Wait], timeout: Option<Duration>, healthcheck: Vec<String>) -> Self {
        Self {
            waits: if waits.is_empty() { vec![Wait::for_listening_port()] } else { waits.to_vec() },
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            may_complete: false,
            healthcheck,
            earlier_output: Mutex::default(),
        }
    }

    pub(crate) fn or_completion(self) -> Self {
        Self { may_complete: true, ..self }
    }

    /// Whether the workload is meant to end, as a migration's is.
    pub(crate) fn expects_exit(&self) -> bool {
        self.waits.iter().any(|wait| matches!(wait.kind, Kind::Exit))
    }

    pub(super) fn earlier_output(&self) -> [u64; 2] {
        *lock(&self.earlier_output)
    }

    pub(in crate::container) fn set_earlier_output(&self, lengths: [u64; 2]) {
        *lock(&self.earlier_output) = lengths;
    }
}

/// Refuses to wait for a health check that the image lacks.
pub(crate) fn check_image(waits: &[Wait], image: &ImageInfo) -> Result<()> {
    let is_asked = waits.iter().any(|wait| matches!(wait.kind, Kind::Healthcheck));
    if is_asked { healthcheck_command(&image.healthcheck).map(drop) } else { Ok(()) }
}

pub(super) fn healthcheck_command(test: &[String]) -> Result<Vec<String>> {
    match test.split_first() {
        Some((form, command)) if form == "CMD" && !command.is_empty() => Ok(command.to_vec()),
        Some((form, script)) if form == "CMD-SHELL" => {
            Ok(strings(["/bin/sh", "-c", &script.join(" ")]))
        }
        _ => Err(Error::invalid("the image has no health check", "use `Wait::for_command`")),
    }
}
