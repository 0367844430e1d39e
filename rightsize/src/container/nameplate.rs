//! What the `rightsize` command shows of a container, and only the process that started it knows.

use rightsize_backends::Port;
use serde::{Deserialize, Serialize};

use super::Instance;
use crate::host::{self, json};

/// In the container's staging directory, so that it goes with the container.
const FILE: &str = "nameplate.json";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Nameplate {
    pub(crate) fixture: Option<String>,
    pub(crate) host: String,
    pub(crate) ports: Vec<Port>,
}

impl Nameplate {
    /// A container of another library has none.
    #[cfg(feature = "cli")]
    pub(crate) fn of(container: &str, backend: &str, endpoint: Option<&str>) -> Option<Self> {
        json::read(&crate::context::staging_directory(container, backend, endpoint).join(FILE))
    }
}

impl Instance {
    /// The container is sound without it.
    pub(crate) fn write_nameplate(&self) {
        let (fixture, ports) = (self.presentation.fixture_label.clone(), self.spec.ports.clone());
        if fixture.is_none() && ports.is_empty() {
            return;
        }
        let nameplate = Nameplate { fixture, host: self.backend().host().to_owned(), ports };
        let directory = self.connection.staging_directory(&self.spec.name);
        let _ = host::create_private(&directory);
        let _ = json::write(&directory.join(FILE), &nameplate);
    }
}
