//! What the store records of an image.

use serde::{Deserialize, Serialize};

use crate::api::platform::oci_architecture;
use crate::drivers::native::context::Context;
use crate::oci::config::Config;
use crate::{Failure, ImageInfo, Result, host};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Image {
    /// A full reference, or a checkpoint's.
    pub(crate) name: String,
    pub(crate) id: String,
    pub(crate) origin: Origin,
    /// Lowest first.
    pub(crate) layers: Vec<String>,
    pub(crate) config: Config,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// The local Docker engine, whose id it has.
    Engine,
    Registry,
    Archive,
    Checkpoint,
}

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    os: String,
    #[serde(default)]
    architecture: String,
    config: Option<Config>,
    rootfs: Rootfs,
}

#[derive(Deserialize)]
struct Rootfs {
    diff_ids: Option<Vec<String>>,
}

/// The digits of a `sha256:` digest, which are safe in a path or a URL.
pub(crate) fn digest_hex(digest: &str) -> Result<&str> {
    let is_hex =
        |digits: &&str| digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    (digest.strip_prefix("sha256:").filter(|digits| digits.len() == 64).filter(is_hex)).ok_or_else(
        || Failure::other(format!("`{}` is not a SHA-256 digest", digest.escape_debug())),
    )
}

impl Image {
    /// Reads the OCI configuration of an image that comes with this many layers.
    pub(crate) fn parse(configuration: &[u8], layers: usize, origin: Origin) -> Result<Self> {
        let document: Document =
            serde_json::from_slice(configuration).cannot("read the image's configuration")?;
        let (Document { os, architecture, .. }, ours) =
            (&document, oci_architecture(std::env::consts::ARCH));
        if !["", "linux"].contains(&os.as_str()) || !["", ours].contains(&architecture.as_str()) {
            return Err(Failure::other(format!("the image is for {os}/{architecture}"))
                .with_hint(format!("use one for linux/{ours}")));
        }
        let digests = document.rootfs.diff_ids.unwrap_or_default();
        if digests.len() != layers {
            return Err(Failure::other(
                "the image's manifest and configuration list different layers",
            ));
        }
        Ok(Self {
            name: String::new(),
            id: format!("sha256:{}", host::sha256(configuration)),
            origin,
            layers: digests
                .iter()
                .map(|digest| digest_hex(digest).map(String::from))
                .collect::<Result<_>>()?,
            config: document.config.unwrap_or_default(),
        })
    }

    pub(crate) fn named(self, name: impl ToString) -> Self {
        Self { name: name.to_string(), ..self }
    }

    pub(crate) fn info(self) -> ImageInfo {
        let healthcheck = self.config.healthcheck();
        ImageInfo {
            id: self.id,
            healthcheck,
            platform: None,
            env: self.config.env,
            command: self.config.cmd,
            ports: self.config.exposed_ports.into_keys().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_digests_that_could_name_a_path() {
        let configuration = |digest: &str| format!(r#"{{"rootfs":{{"diff_ids":["{digest}"]}}}}"#);
        let parse = |digest| Image::parse(configuration(digest).as_bytes(), 1, Origin::Archive);
        let (good, climbing) =
            (format!("sha256:{}", "a".repeat(64)), format!("sha256:{}a", "../".repeat(21)));
        assert!(parse(&good).is_ok());
        assert!(parse(&climbing).is_err());
    }
}
