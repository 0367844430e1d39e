//! A checkpoint as one file: a tar of `checkpoint.json` and the backend's `artifact`.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::path::Path;

use rightsize_backends::oci::file_archive::Packer;
use serde::Serialize;

use super::{Checkpoint, Record, registry};
use crate::host::{self, json, runtime};
use crate::{Error, Result, cleanup};

const VERSION: u64 = 1;
const MANIFEST: &str = "checkpoint.json";
const ARTIFACT: &str = "artifact";
const MANIFEST_LIMIT: u64 = 4 << 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    rightsize_archive: u64,
    #[serde(flatten)]
    record: Record,
}

impl Checkpoint {
    /// Writes it to one file, which [`import`](Self::import) reads on any machine with its backend.
    ///
    /// The file is an uncompressed tar of `artifact`, the backend's own export, and of
    /// `checkpoint.json`, which has `"rightsizeArchive":1` and the fields of the checkpoint's
    /// record. It holds the container's variables, passwords among them.
    pub async fn export(&self, path: impl AsRef<Path>) -> Result<()> {
        let (checkpoint, path) = (self.clone(), path.as_ref().to_owned());
        let connection = cleanup::connect().await?;
        checkpoint.image().ensure_usable(connection)?;
        runtime::run_to_completion(async move {
            checkpoint.image().ensure_present(connection).await?;
            let artifact = connection.backend.export_checkpoint(checkpoint.reference()).await;
            let artifact = artifact.map_err(|it| connection.failed("export the checkpoint", it))?;
            let manifest = Manifest { rightsize_archive: VERSION, record: checkpoint.0 };
            runtime::run_blocking(move || {
                write(&path, &manifest, artifact).map_err(Error::io("write", &path))
            })
            .await
        })
        .await
    }

    /// Stores an [exported](Self::export) checkpoint. A named one replaces any of its name.
    pub async fn import(path: impl AsRef<Path>) -> Result<Self> {
        let (checkpoint, artifact) = Self::unpack(path.as_ref()).await?;
        checkpoint.install(artifact).await
    }

    /// What an archive says, and its artifact.
    pub(crate) async fn unpack(path: &Path) -> Result<(Self, File)> {
        let path = path.to_owned();
        let (record, artifact) = runtime::run_blocking(move || {
            let archive = File::open(&path).map_err(Error::io("read", &path))?;
            read(archive).map_err(|error| Error::InvalidArchive { path, reason: error.to_string() })
        })
        .await?;
        record.name.as_deref().map(registry::checked).transpose()?;
        Ok((Self(record), artifact))
    }

    pub(crate) async fn install(self, artifact: File) -> Result<Self> {
        let connection = cleanup::connect().await?;
        self.image().ensure_usable(connection)?;
        runtime::run_to_completion(super::store(connection, self.0, async move |reference| {
            let imported = connection.backend.import_checkpoint(artifact, &reference).await;
            imported.map_err(|failure| connection.failed("import the checkpoint", failure))
        }))
        .await
    }
}

fn write(path: &Path, manifest: &Manifest, artifact: File) -> io::Result<()> {
    let file = host::unfinished_file(host::create_parent(path)?)?;
    let mut packer = Packer::with_writer(BufWriter::with_capacity(1 << 18, file));
    let manifest = json::text(manifest);
    packer.file(MANIFEST, 0o644, manifest.len() as u64, manifest.as_bytes())?;
    packer.file(ARTIFACT, 0o644, artifact.metadata()?.len(), artifact)?;
    packer.into_writer()?.into_inner()?.persist(path)?;
    Ok(())
}

fn read(archive: File) -> io::Result<(Record, File)> {
    let (mut record, mut artifact) = (None, None);
    for entry in tar::Archive::new(BufReader::with_capacity(1 << 18, archive)).entries()? {
        let mut entry =
            entry.map_err(|_| io::Error::other("it is not an uncompressed tar file"))?;
        let path = entry.path()?.into_owned();
        match path.strip_prefix(".").unwrap_or(&path).to_str() {
            Some(MANIFEST) => {
                record = Some(parse(&io::read_to_string(entry.take(MANIFEST_LIMIT))?)?)
            }
            Some(ARTIFACT) => {
                let file = artifact.insert(host::scratch_file()?);
                if io::copy(&mut entry, file)? != entry.size() {
                    return Err(io::Error::other("it is cut short"));
                }
                file.rewind()?;
            }
            _ => {}
        }
    }
    record
        .zip(artifact)
        .ok_or_else(|| io::Error::other(format!("it lacks `{MANIFEST}` or `{ARTIFACT}`")))
}

fn parse(manifest: &str) -> io::Result<Record> {
    let manifest: serde_json::Value =
        serde_json::from_str(manifest.trim_start_matches('\u{feff}'))?;
    match &manifest["rightsizeArchive"] {
        version if version == VERSION => Ok(serde_json::from_value(manifest)?),
        version => {
            Err(io::Error::other(format!("its version is {version}, and only {VERSION} is known")))
        }
    }
}
