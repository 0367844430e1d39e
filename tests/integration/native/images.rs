//! Images made by hand, and a way to see what the backend made of them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, Write};

use anyhow::Result;
use rightsize_backends::{Backend, ContainerSpec, host};
use serde_json::{Value, json};
use tar::{Archive, Builder, EntryType, Header};

use crate::support::unique;

/// A tar file of entries written `path=content`, `path/`, `path->symlink` or `path=>hard link`.
/// Paths go in as they are, `..` and all.
pub(super) fn layer(entries: &[&str]) -> Vec<u8> {
    let mut layer = Builder::new(Vec::new());
    for entry in entries {
        let kinds =
            [("->", EntryType::Symlink), ("=>", EntryType::Link), ("=", EntryType::Regular)];
        let split = kinds.iter().find_map(|(mark, kind)| Some((*kind, entry.split_once(mark)?)));
        let (kind, (path, rest)) = split.unwrap_or((EntryType::Directory, (entry, "")));
        let (content, target) = if kind.is_file() { (rest, "") } else { ("", rest) };
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        layer.append(&header, content.as_bytes()).unwrap();
    }
    layer.into_inner().unwrap()
}

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// In two frames and a skippable one, as `zstd:chunked` has them.
pub(super) fn zstd(bytes: &[u8]) -> Vec<u8> {
    use ruzstd::encoding::{CompressionLevel::Fastest, compress_to_vec};
    let (head, tail) = bytes.split_at(bytes.len() / 4);
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0hi".to_vec();
    [compress_to_vec(head, Fastest), skippable, compress_to_vec(tail, Fastest)].concat()
}

pub(super) fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", host::sha256(bytes))
}

pub(super) fn architecture() -> &'static str {
    if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" }
}

pub(super) fn descriptor(kind: &str, blob: &[u8]) -> Value {
    let media_type = format!("application/vnd.oci.image.{kind}");
    json!({ "mediaType": media_type, "digest": digest(blob), "size": blob.len() })
}

pub(super) struct TestImage {
    pub(super) configuration: Vec<u8>,
    /// As they are shipped, which may be compressed.
    pub(super) layers: Vec<Vec<u8>>,
}

impl TestImage {
    pub(super) fn of(layers: &[&[&str]]) -> Self {
        Self::with(architecture(), json!({}), layers.iter().map(|entries| layer(entries)).collect())
    }

    pub(super) fn with(architecture: &str, config: Value, layers: Vec<Vec<u8>>) -> Self {
        let digests: Vec<String> = layers.iter().map(|layer| digest(layer)).collect();
        let configuration = json!({
            "os": "linux",
            "architecture": architecture,
            "config": config,
            "rootfs": { "type": "layers", "diff_ids": digests },
        });
        Self { configuration: configuration.to_string().into(), layers }
    }

    /// Leaves the first layer plain, and compresses the next two with gzip and zstd.
    pub(super) fn compressed(mut self) -> Self {
        for (layer, compress) in self.layers.iter_mut().skip(1).zip([gzip, zstd]) {
            *layer = compress(layer);
        }
        self
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.layers.iter().chain([&self.configuration])
    }

    pub(super) fn manifest(&self) -> Vec<u8> {
        let layers: Vec<_> = self.layers.iter().map(|it| descriptor("layer.v1.tar", it)).collect();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": descriptor("config.v1+json", &self.configuration),
            "layers": layers,
        });
        manifest.to_string().into()
    }

    /// An archive in the OCI layout.
    pub(super) fn archive(&self, name: &str) -> Vec<u8> {
        let manifest = self.manifest();
        let mut entry = descriptor("manifest.v1+json", &manifest);
        entry["annotations"] = json!({ "io.containerd.image.name": name });
        let index = json!({ "schemaVersion": 2, "manifests": [entry] }).to_string().into_bytes();
        let blobs = self.blobs().chain([&manifest]);
        let files = blobs.map(|blob| (format!("blobs/sha256/{}", host::sha256(blob)), blob));
        let mut archive = Builder::new(Vec::new());
        for (path, content) in files.chain([("index.json".to_owned(), &index)]) {
            let mut header = Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, path, &content[..]).unwrap();
        }
        archive.into_inner().unwrap()
    }

    pub(super) async fn load(&self, backend: &dyn Backend, name: &str) -> Result<()> {
        Ok(backend.load_images(file(&self.archive(name))).await?)
    }
}

pub(super) fn file(content: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(content).and_then(|()| file.rewind()).unwrap();
    file
}

pub(super) fn spec(image: &str) -> ContainerSpec {
    let mut spec = ContainerSpec::default();
    (spec.name, spec.image) = (unique("test"), image.to_owned());
    spec
}

/// The regular files under `path` in a new container of the image, as `name=content`.
pub(super) async fn files_of(
    backend: &dyn Backend,
    image: &str,
    path: &str,
) -> Result<Vec<String>> {
    let spec = spec(image);
    backend.create(&spec).await?;
    let archive = backend.copy_out(&spec.name, path).await;
    backend.remove(&spec.name).await?;
    let mut files = BTreeMap::new();
    for entry in Archive::new(archive?).entries()? {
        let mut entry = entry?;
        let mut content = String::new();
        entry.read_to_string(&mut content)?;
        match entry.header().entry_type() {
            EntryType::Regular => {}
            EntryType::Link => content.clone_from(&files[&*entry.link_name()?.unwrap()]),
            _ => continue,
        }
        files.insert(entry.path()?.into_owned(), content);
    }
    Ok(files.iter().map(|(path, content)| format!("{}={content}", path.display())).collect())
}
