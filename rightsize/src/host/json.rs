//! The records in the cache, and the keys that they are filed under.

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{sha256, write_atomically};
use crate::{Error, Result};

/// `None` for a record that is missing or corrupt, since neither may stop a run.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let text = fs::read_to_string(path).ok()?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

pub(crate) fn write(path: &Path, record: &impl Serialize) -> Result<()> {
    write_atomically(path, text(record).as_bytes()).map_err(Error::io("write", path))
}

/// The SHA-256 of a value's JSON. Give a path as an `OsStr`, since it need not be UTF-8.
pub(crate) fn digest(value: &impl Serialize) -> String {
    sha256(text(value))
}

pub(crate) fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records have string keys and paths in UTF-8")
}
