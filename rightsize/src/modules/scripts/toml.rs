//! The settings files of migration tools.

use std::fs;
use std::path::Path;

use toml_span::Value;

use super::text::quoted;
use crate::{Error, Result};

/// Parses the file. `pick` takes what is wanted from it, or gives the key that has a wrong value.
pub(super) fn read<T>(
    path: &Path,
    pick: impl FnOnce(&Value) -> Result<T, &'static str>,
) -> Result<T> {
    let text = fs::read_to_string(path).map_err(Error::io("read", path))?;
    let settings = toml_span::parse(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let line = error.line_info.map_or(0, |(line, _)| line) + 1;
        Error::invalid(format!("{} is not TOML: line {line}: {error}", quoted(path)), "repair it")
    })?;
    pick(&settings).map_err(|key| {
        let problem = format!("`{key}` in {} has a value of the wrong kind", quoted(path));
        Error::invalid(problem, "set it as its tool's manual says")
    })
}
