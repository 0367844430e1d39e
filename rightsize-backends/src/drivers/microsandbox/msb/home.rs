//! Where msb keeps things, and where the driver keeps its own records beside them.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::{Failure, Reference, Result, VOLUME_ROOT, host};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Home {
    root: PathBuf,
    cache: PathBuf,
    sandboxes: PathBuf,
}

/// The part of msb's `config.json` that moves its directories.
#[derive(Default, Deserialize)]
struct Settings {
    paths: Paths,
}

#[derive(Default, Deserialize)]
struct Paths {
    cache: Option<PathBuf>,
    sandboxes: Option<PathBuf>,
}

impl Home {
    pub(crate) fn find() -> Result<Self> {
        let set = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = || env::home_dir().unwrap_or_else(env::temp_dir).join(".microsandbox");
        let root = path::absolute(set("MSB_HOME").unwrap_or_else(usual))?;
        let settings = fs::read(set("MSB_CONFIG_PATH").unwrap_or_else(|| root.join("config.json")));
        let Settings { paths } =
            serde_json::from_slice(&settings.unwrap_or_default()).unwrap_or_default();
        Ok(Self {
            cache: root.join(paths.cache.unwrap_or("cache".into())),
            sandboxes: root.join(paths.sandboxes.unwrap_or("sandboxes".into())),
            root,
        })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn sandbox(&self, name: &str) -> PathBuf {
        self.sandboxes.join(name)
    }

    pub(crate) fn agent_socket(&self, name: &str) -> PathBuf {
        self.root.join("run/sandboxes").join(&host::sha256(name)[..24]).join("agent.sock")
    }

    pub(crate) fn metadata(&self, image: &Reference) -> PathBuf {
        self.cache.join(format!("manifests/{}.json", host::sha256(image.to_string())))
    }

    /// The driver's records of one kind.
    pub(crate) fn records(&self, kind: &str) -> PathBuf {
        self.root.join("rightsize").join(kind)
    }

    pub(crate) fn container(&self, name: &str) -> Result<PathBuf> {
        self.record("containers", name)
    }

    pub(crate) fn network(&self, name: &str) -> Result<PathBuf> {
        self.record("networks", name)
    }

    pub(crate) fn volume(&self, name: &str) -> Result<PathBuf> {
        self.record("volumes", name)
    }

    /// The part of a volume that guests mount.
    pub(crate) fn volume_files(&self, name: &str) -> Result<PathBuf> {
        Ok(self.volume(name)?.join(VOLUME_ROOT.trim_start_matches('/')))
    }

    pub(crate) fn checkpoint(&self, reference: &str) -> Result<PathBuf> {
        let suffix = reference.strip_prefix("rightsize/checkpoint:");
        let foreign = || Failure::other(format!("`{reference}` is not a checkpoint's reference"));
        self.record("checkpoints", suffix.ok_or_else(foreign)?)
    }

    /// Names come from files that anyone can write, and must be neither paths nor options.
    fn record(&self, kind: &str, name: &str) -> Result<PathBuf> {
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let odd = || Failure::other(format!("`{}` is not a valid name", name.escape_debug()));
        is_plain.then(|| self.records(kind).join(name)).ok_or_else(odd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_path_or_an_option() {
        let home = Home::find().unwrap();
        assert!(home.container("rz-1a-0").is_ok());
        for name in ["", "..", "../x", "a/b", "/a", "--all", "a\n"] {
            assert!(home.container(name).is_err(), "{name}");
            assert!(home.checkpoint(&format!("rightsize/checkpoint:{name}")).is_err(), "{name}");
        }
    }
}
