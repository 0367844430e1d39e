//! Sends an image from an archive to a registry.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use serde_json::{Value, json};
use ureq::SendBody;
use ureq::http::header;

use super::Session;
use super::session::accepted;
use crate::oci::image_archive::{self, Manifest};
use crate::{Failure, Result, host};

const MEDIA: &str = "application/vnd.oci.image";

impl Session {
    /// Pushes one image of an uncompressed archive, under the session's name.
    pub(crate) fn push(&self, archive: &File, image: &Manifest) -> Result<()> {
        let blob = |path: &str| image_archive::locate(archive, path);
        let config = self.push_blob(archive, blob(&image.config)?, "config.v1+json")?;
        let layers = image.layers.iter().map(|path| {
            let range = blob(path)?;
            self.push_blob(archive, range.clone(), layer_type(part(archive, &range)?)?)
        });
        let media_type = format!("{MEDIA}.manifest.v1+json");
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": media_type,
            "config": config,
            "layers": layers.collect::<Result<Vec<_>>>()?,
        });
        let url = self.url(&format!("manifests/{}", self.name.version()));
        let request = || self.authorized(self.agent.put(&url)).content_type(&media_type);
        accepted(&self.name, self.call(|| request().send(manifest.to_string()))?).map(drop)
    }

    /// Gives the blob's descriptor.
    fn push_blob(&self, archive: &File, range: Range<u64>, kind: &str) -> Result<Value> {
        let mut hashing = host::Hashing::new(io::sink());
        let size = io::copy(&mut part(archive, &range)?, &mut hashing)?;
        let digest = format!("sha256:{}", hashing.finish().1);
        let known = self.url(&format!("blobs/{digest}"));
        if !self.call(|| self.authorized(self.agent.head(&known)).call())?.status().is_success() {
            let url = self.begin_upload()?;
            let response = self.call(|| {
                self.authorized(self.agent.put(&url))
                    .query("digest", &digest)
                    .content_type("application/octet-stream")
                    .header(header::CONTENT_LENGTH, size)
                    .send(SendBody::from_reader(&mut part(archive, &range)?))
            });
            accepted(&self.name, response?)?;
        }
        Ok(json!({ "mediaType": format!("{MEDIA}.{kind}"), "digest": digest, "size": size }))
    }

    /// Gives the URL to which the blob goes.
    fn begin_upload(&self) -> Result<String> {
        let uploads = self.url("blobs/uploads/");
        let response = self.call(|| self.authorized(self.agent.post(&uploads)).send_empty())?;
        let location = response.headers().get(header::LOCATION).cloned();
        accepted(&self.name, response)?;
        match location.as_ref().and_then(|location| location.to_str().ok()) {
            Some(path) if path.starts_with('/') => {
                Ok(format!("{}{path}", self.base.trim_end_matches("/v2/")))
            }
            Some(url) => Ok(url.to_owned()),
            None => Err(Failure::other("the registry named no place for the upload")),
        }
    }
}

fn part<'a>(mut archive: &'a File, range: &Range<u64>) -> io::Result<impl Read + use<'a>> {
    archive.seek(SeekFrom::Start(range.start))?;
    Ok(archive.take(range.end - range.start))
}

/// An archive carries no media types, so the content decides.
fn layer_type(layer: impl Read) -> io::Result<&'static str> {
    let mut magic = Vec::new();
    layer.take(4).read_to_end(&mut magic)?;
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => "layer.v1.tar+gzip",
        [0x28, 0xb5, 0x2f, 0xfd] => "layer.v1.tar+zstd",
        _ => "layer.v1.tar",
    })
}
