//! The images in msb's cache.

use std::fs;

use serde::{Deserialize, Serialize};

use super::msb::Home;
use crate::oci::config::Config;
use crate::{Reference, host};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Image {
    /// What msb calls it.
    pub(super) name: String,
    /// The SHA-256 of its configuration.
    pub(super) id: String,
    pub(super) config: Config,
}

#[derive(Deserialize)]
struct Metadata {
    raw_config_json: String,
}

#[derive(Deserialize)]
struct Configuration {
    config: Option<Config>,
}

impl Image {
    /// Reads msb's own record, which costs no call and has the health check that `inspect` omits.
    pub(super) fn find(home: &Home, name: &Reference) -> Option<Self> {
        let metadata: Metadata =
            serde_json::from_slice(&fs::read(home.metadata(name)).ok()?).ok()?;
        let configuration: Configuration = serde_json::from_str(&metadata.raw_config_json).ok()?;
        Some(Self {
            name: name.to_string(),
            id: host::sha256(&metadata.raw_config_json),
            config: configuration.config.unwrap_or_default(),
        })
    }
}
