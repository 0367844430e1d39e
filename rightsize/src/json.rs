//! The records in the cache.

use std::fs;
use std::path::Path;

use rightsize_backends::host;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// `None` for a record that is missing or corrupt, since neither may stop a run.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let text = fs::read_to_string(path).ok()?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

pub(crate) fn write(path: &Path, record: &impl Serialize) -> Result<()> {
    host::write_atomically(path, text(record).as_bytes()).map_err(Error::io("write", path))
}

pub(crate) fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records have string keys and paths in UTF-8")
}
