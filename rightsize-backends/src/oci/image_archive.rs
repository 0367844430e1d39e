//! Image archives, as `docker save` writes them or in the OCI layout, plain or gzipped.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use tar::{Archive, Builder, EntryType, Header};

use crate::api::platform::oci_architecture;
use crate::{Failure, Result, host};

/// Manifests and configurations are far smaller than this.
const MAX_DOCUMENT: u64 = 4 << 20;
const MAX_DOCUMENTS: usize = 64 << 20;

/// One image of an archive: an entry of `docker save`'s `manifest.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Manifest {
    /// The path of its configuration within the archive.
    pub config: String,
    /// Its names, if it has any.
    #[serde(default)]
    pub repo_tags: Option<Vec<String>>,
    /// The paths of its layers within the archive, lowest first.
    pub layers: Vec<String>,
}

/// The SHA-256 of the configuration of the archive's only image, which stands for all its content.
pub fn identify(archive: &File) -> Result<String> {
    let documents = Documents::read(archive)?;
    Ok(host::sha256(documents.get(&documents.only_image()?.config)?))
}

/// The archive's images for this platform, each with its configuration.
pub fn images(archive: &File) -> Result<Vec<(Manifest, Vec<u8>)>> {
    let documents = Documents::read(archive)?;
    let configured = |image: Manifest| {
        let configuration = documents.get(&image.config)?.to_vec();
        Ok((image, configuration))
    };
    documents.images()?.into_iter().map(configured).collect()
}

/// Where a file of an uncompressed archive lies, following links.
pub fn locate(mut archive: &File, path: &str) -> Result<Range<u64>> {
    archive.rewind()?;
    let mut files = HashMap::new();
    for entry in Archive::new(archive).entries_with_seek()? {
        let entry = entry?;
        let (name, start) = (entry.path()?, entry.raw_file_position());
        // `docker save` links to a layer that it has already written, as `../DIRECTORY/layer.tar`.
        let target = entry.link_name()?.map(|to| normalised(to.strip_prefix("..").unwrap_or(&to)));
        files.insert(normalised(&name), (start..start + entry.size(), target));
    }
    let found = match files.get(&normalised(Path::new(path))) {
        Some((_, Some(target))) => files.get(target),
        found => found,
    };
    found.map(|(range, _)| range.clone()).ok_or_else(|| malformed(format!("it has no `{path}`")))
}

/// Rewrites an archive of one image into `docker save`'s form, with `tag` as its only name.
pub fn retag(archive: &File, tag: &str) -> Result<File> {
    let mut manifest = Documents::read(archive)?.only_image()?;
    manifest.repo_tags = Some(vec![tag.to_owned()]);
    let mut retagged = Writer::new()?;
    for entry in open(archive)?.entries()? {
        let entry = entry?;
        let path = normalised(&entry.path()?);
        let mut header = entry.header().clone();
        match header.entry_type() {
            _ if matches!(&*path, "manifest.json" | "index.json" | "oci-layout") => {}
            _ if path == "repositories" => {}
            EntryType::Regular => retagged.add(&path, entry.size(), entry)?,
            // `docker save` links to a layer that it has already written.
            EntryType::Symlink => {
                let target = entry.link_name()?.unwrap_or_default();
                retagged.0.append_link(&mut header, &path, target)?;
            }
            _ => {}
        }
    }
    Ok(retagged.finish(&manifest)?)
}

/// An archive of one image with one layer, whose SHA-256 is `layer_digest`.
pub fn single_layer(
    tag: &str,
    architecture: &str,
    config: serde_json::Value,
    mut layer: File,
    layer_digest: &str,
) -> io::Result<File> {
    let config = serde_json::to_vec(&serde_json::json!({
        "architecture": oci_architecture(architecture),
        "os": "linux",
        "config": config,
        // Podman cannot build on an image whose history omits a layer.
        "history": [{ "created": "1970-01-01T00:00:00Z" }],
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{layer_digest}")] },
    }))?;
    let manifest = Manifest {
        config: format!("{}.json", host::sha256(&config)),
        repo_tags: Some(vec![tag.to_owned()]),
        layers: vec![format!("{layer_digest}.tar")],
    };
    let mut archive = Writer::new()?;
    archive.add(&manifest.config, config.len() as u64, &config[..])?;
    layer.rewind()?;
    archive.add(&manifest.layers[0], layer.metadata()?.len(), layer)?;
    archive.finish(&manifest)
}

struct Writer(Builder<BufWriter<File>>);

impl Writer {
    fn new() -> io::Result<Self> {
        Ok(Self(Builder::new(BufWriter::with_capacity(1 << 18, host::scratch_file()?))))
    }

    fn add(&mut self, path: &str, size: u64, content: impl Read) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(size);
        self.0.append_data(&mut header, path, content)
    }

    fn finish(mut self, manifest: &Manifest) -> io::Result<File> {
        let manifest = serde_json::to_vec(&[manifest])?;
        self.add("manifest.json", manifest.len() as u64, &manifest[..])?;
        let mut file = self.0.into_inner()?;
        file.flush()?;
        file.rewind()?;
        Ok(file.into_inner()?)
    }
}

/// The same archive, uncompressed. Whoever reads one more than once should begin with this.
pub fn unzipped(mut archive: File) -> io::Result<File> {
    let mut start = Vec::new();
    archive.rewind()?;
    (&archive).take(2).read_to_end(&mut start)?;
    archive.rewind()?;
    if start == [0x1f, 0x8b] { host::bulk::gunzip(archive) } else { Ok(archive) }
}

fn open(archive: &File) -> io::Result<Archive<BufReader<File>>> {
    let mut file = unzipped(archive.try_clone()?)?;
    file.rewind()?;
    Ok(Archive::new(BufReader::with_capacity(1 << 18, file)))
}

fn normalised(path: &Path) -> String {
    let names = path.components().filter(|component| *component != Component::CurDir);
    names.map(|name| name.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn malformed(reason: impl std::fmt::Display) -> Failure {
    Failure::other(format!("not an image archive: {reason}"))
        .with_hint("write one with `docker save -o FILE IMAGE`")
}

/// The JSON files of an archive, by path.
struct Documents(HashMap<String, Vec<u8>>);

#[derive(Deserialize)]
struct OciDocument {
    #[serde(default)]
    manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
    #[serde(default)]
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    platform: Option<Platform>,
    #[serde(default)]
    annotations: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

impl Descriptor {
    fn path(&self) -> String {
        format!("blobs/{}", self.digest.replacen(':', "/", 1))
    }

    fn runs_here(&self) -> bool {
        self.platform.as_ref().is_none_or(|platform| {
            platform.os == "linux"
                && platform.architecture == oci_architecture(std::env::consts::ARCH)
        })
    }

    /// The OCI annotation may hold a bare tag, which names nothing by itself.
    fn name(&self) -> Option<String> {
        ["io.containerd.image.name", "org.opencontainers.image.ref.name"]
            .iter()
            .find_map(|key| self.annotations.get(*key).filter(|name| name.contains([':', '/'])))
            .cloned()
    }
}

impl Documents {
    fn read(archive: &File) -> Result<Self> {
        let (mut documents, mut size) = (HashMap::new(), 0);
        let mut archive = open(archive).map_err(malformed)?;
        for entry in archive.entries_with_seek()? {
            // The reader's own message quotes the bytes that it could not parse.
            let mut entry = entry.map_err(|_| malformed("it is no tar file, or is cut short"))?;
            if entry.size() > MAX_DOCUMENT {
                continue;
            }
            let mut content = Vec::new();
            entry.read_to_end(&mut content).map_err(malformed)?;
            if matches!(content.trim_ascii_start().first(), Some(b'{' | b'[')) {
                size += content.len();
                documents.insert(normalised(&entry.path()?), content);
            }
            if size > MAX_DOCUMENTS {
                return Err(malformed("it has more than 64 MiB of manifests"));
            }
        }
        Ok(Self(documents))
    }

    fn get(&self, path: &str) -> Result<&[u8]> {
        let content = self.0.get(&normalised(Path::new(path)));
        content.map(Vec::as_slice).ok_or_else(|| malformed(format!("it has no `{path}`")))
    }

    fn parse<T: for<'de> Deserialize<'de>>(&self, path: &str) -> Result<T> {
        serde_json::from_slice(self.get(path)?)
            .map_err(|error| malformed(format!("`{path}`: {error}")))
    }

    fn images(&self) -> Result<Vec<Manifest>> {
        if self.0.contains_key("manifest.json") || !self.0.contains_key("index.json") {
            return self.parse("manifest.json");
        }
        let index: OciDocument = self.parse("index.json")?;
        let images = index.manifests.iter().filter(|descriptor| descriptor.runs_here());
        images.map(|descriptor| self.oci_image(descriptor)).collect()
    }

    fn oci_image(&self, descriptor: &Descriptor) -> Result<Manifest> {
        let mut document: OciDocument = self.parse(&descriptor.path())?;
        if let Some(platform) = document.manifests.iter().find(|nested| nested.runs_here()) {
            document = self.parse(&platform.path())?;
        }
        let config = document.config.ok_or_else(|| malformed("no image for this platform"))?;
        Ok(Manifest {
            config: config.path(),
            repo_tags: descriptor.name().map(|name| vec![name]),
            layers: document.layers.iter().map(Descriptor::path).collect(),
        })
    }

    fn only_image(&self) -> Result<Manifest> {
        let mut images = self.images()?;
        // The OCI layout lists an image once for each of its names.
        images.dedup_by(|one, other| one.config == other.config);
        <[Manifest; 1]>::try_from(images).map(|[image]| image).map_err(|images| {
            Failure::other(format!("the archive holds {} images, not one", images.len()))
                .with_hint("save the image by itself: `docker save -o FILE IMAGE`")
        })
    }
}
