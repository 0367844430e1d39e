//! An image of one program.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rightsize_backends::oci::file_archive::Packer;
use rightsize_backends::oci::image_archive;
use serde::{Deserialize, Serialize};

use super::libraries::{Elf, LIBRARY_DIRECTORY};
use crate::host::{self, Hashing, json};
use crate::{Error, Result};

/// What programs expect to find, besides their libraries.
const SYSTEM_FILES: [(&str, &str); 3] = [
    ("/etc/group", "root:x:0:\nnogroup:x:65534:\n"),
    ("/etc/nsswitch.conf", "hosts: files dns\n"),
    ("/etc/passwd", "root:x:0:0::/root:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"),
];

/// A program and its libraries. Hashing them takes long, so the result is remembered in the cache.
#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    /// The SHA-256 of the image's layer.
    pub(super) digest: String,
    pub(super) architecture: String,
    entrypoint: String,
    /// By their paths in the image.
    files: BTreeMap<String, Stamped>,
    #[serde(skip)]
    layer: Option<File>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamped {
    path: PathBuf,
    size: u64,
    modified: SystemTime,
}

impl Stamped {
    fn new(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        Ok(Self { path: path.to_owned(), size: metadata.len(), modified: metadata.modified()? })
    }
}

impl Program {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let path = &path.canonicalize().map_err(Error::io("read", path))?;
        let key = json::digest(&(env!("CARGO_PKG_VERSION"), path.as_os_str()));
        let memo = super::lock_path(&key).with_extension("json");
        let is_current = |file: &Stamped| Stamped::new(&file.path).is_ok_and(|now| now == *file);
        if let Some(program) =
            json::read(&memo).filter(|it: &Self| it.files.values().all(is_current))
        {
            return Ok(program);
        }
        let elf = Elf::read(path)?;
        let entrypoint =
            format!("/usr/local/bin/{}", path.file_name().unwrap_or_default().display());
        let mut files = BTreeMap::new();
        for (guest_path, path) in
            elf.libraries(path)?.into_iter().chain([(entrypoint.clone(), path.clone())])
        {
            files.insert(guest_path, Stamped::new(&path).map_err(Error::io("read", &path))?);
        }
        let (layer, digest) = layer(&files).map_err(Error::io("pack", path))?;
        let architecture = elf.architecture.to_owned();
        let program = Self { digest, architecture, entrypoint, files, layer: Some(layer) };
        // Without the memo it is only slower.
        let _ = serde_json::to_vec(&program).map(|text| host::write_atomically(&memo, &text));
        Ok(program)
    }

    pub(super) fn into_archive(self, tag: &str) -> io::Result<File> {
        let (layer, digest) = match self.layer {
            Some(layer) => (layer, self.digest),
            None => layer(&self.files)?,
        };
        let config = serde_json::json!({
            "Entrypoint": [self.entrypoint],
            "Env": ["PATH=/usr/local/bin", format!("LD_LIBRARY_PATH={LIBRARY_DIRECTORY}")],
        });
        image_archive::single_layer(tag, &self.architecture, config, layer, &digest)
    }
}

/// It holds no times, so equal content gives an equal digest.
fn layer(files: &BTreeMap<String, Stamped>) -> io::Result<(File, String)> {
    let writer = BufWriter::with_capacity(1 << 18, Hashing::new(host::scratch_file()?));
    let mut packer = Packer::with_writer(writer);
    packer.directory("/tmp", 0o1777)?;
    for (guest_path, content) in SYSTEM_FILES {
        packer.file(guest_path, 0o644, content.len() as u64, content.as_bytes())?;
    }
    for (guest_path, file) in files {
        packer.file(guest_path, 0o755, file.size, File::open(&file.path)?)?;
    }
    Ok(packer.into_writer()?.into_inner().map_err(io::IntoInnerError::into_error)?.finish())
}
