//! Finds an `msb` that the driver can drive.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use super::install::{self, VERSION};
use crate::{Failure, Result};

/// `MSB_PATH`, then the `PATH`, then an earlier download.
pub(super) fn program() -> Result<Option<PathBuf>> {
    let named = env::var_os("MSB_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(program) = named.or_else(on_path) {
        let program = path::absolute(program)?;
        return check_version(&program).map(|()| Some(program));
    }
    let earlier = install::existing();
    let skip = env::var("RIGHTSIZE_MSB_SKIP_DOWNLOAD").unwrap_or_default().trim().to_lowercase();
    if earlier.is_none() && !matches!(&*skip, "" | "0" | "false" | "off" | "no") {
        let message =
            "`msb` is not installed, and `RIGHTSIZE_MSB_SKIP_DOWNLOAD` forbids a download";
        return Err(Failure::other(message)
            .with_hint(format!("put msb {VERSION} on the `PATH`, or name it in `MSB_PATH`")));
    }
    Ok(earlier)
}

fn on_path() -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join("msb")).find(|path| path.is_file())
}

fn check_version(program: &Path) -> Result<()> {
    let problem = match Command::new(program).arg("--version").stdin(Stdio::null()).output() {
        Err(error) => format!("cannot be run: {error}"),
        Ok(output) => match String::from_utf8_lossy(&output.stdout).trim().strip_prefix("msb ") {
            Some(version) if can_drive(version) => return Ok(()),
            Some(version) => format!("is msb {version:.40}, which rightsize cannot drive"),
            None => "is not msb".to_owned(),
        },
    };
    Err(Failure::other(format!("`{}` {problem}", program.display())).with_hint(format!(
        "name msb {VERSION} in `MSB_PATH`; with none there or on the `PATH`, it is downloaded"
    )))
}

/// The pinned release and its later patches. Before 1.0, a new minor version may change anything.
fn can_drive(version: &str) -> bool {
    fn parts(version: &str) -> Option<(&str, u32)> {
        let (series, patch) = version.rsplit_once('.')?;
        Some((series, patch.parse().ok()?))
    }
    parts(version)
        .zip(parts(VERSION))
        .is_some_and(|(found, pinned)| found.0 == pinned.0 && found.1 >= pinned.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drives_only_the_pinned_series() {
        assert!(["0.7.11", "0.7.12", "0.7.100"].into_iter().all(can_drive));
        let others = ["0.7.10", "0.7.2", "0.6.14", "0.8.11", "1.7.11", "0.7.11-rc.12", "0.7", ""];
        assert!(!others.into_iter().any(can_drive));
    }
}
