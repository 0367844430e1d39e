//! What stands for the work of seeds, which are closures and cannot be hashed.

use std::path::{Path, PathBuf};

use super::{Content, Files};
use crate::host::json;
use crate::{Error, Result};

#[derive(Clone, PartialEq)]
pub(crate) enum SeedKey {
    Text(String),
    /// The content of a file or folder.
    Files(PathBuf),
}

impl SeedKey {
    /// Fails if the files are not there.
    pub(super) fn check(&self) -> Result<()> {
        let Self::Files(path) = self else { return Ok(()) };
        path.metadata().map(drop).map_err(Error::io("read the seed files", path))
    }

    /// It may read large files.
    pub(crate) fn text(&self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Files(path) => {
                self.check()?;
                digest_through_links(path, &mut Vec::new())
            }
        }
    }
}

/// A copy keeps a link as a link, but a seed reads what it leads to.
fn digest_through_links(path: &Path, visited: &mut Vec<PathBuf>) -> Result<String> {
    let (files, mut targets) = (Files::from_path(path), Vec::new());
    files.walk(&mut |entry| {
        if let Content::Path(link, kind) = entry.content
            && kind.is_symlink()
        {
            targets.extend(link.canonicalize());
        }
        Ok(())
    })?;
    let mut digests = vec![files.digest()?];
    for target in targets {
        if !visited.contains(&target) {
            visited.push(target.clone());
            digests.push(digest_through_links(&target, visited)?);
        }
    }
    Ok(json::digest(&digests))
}
