//! Programs that a test writes and then runs.

use std::path::{Path, PathBuf};
use std::process::Command;

/// A child writes it. A process that another test is just starting would inherit our own descriptor,
/// and a file that is open for writing cannot be run.
pub(crate) fn write_script(path: &Path, script: &str) -> PathBuf {
    let write = r#"mkdir -p "${0%/*}"; printf '#!/bin/sh\n%s\n' "$1" >"$0"; chmod 755 "$0""#;
    assert!(
        Command::new("sh").args(["-ec", write]).arg(path).arg(script).status().unwrap().success()
    );
    path.to_owned()
}
