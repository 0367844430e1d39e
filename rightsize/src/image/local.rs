//! Images made from files of this machine. Each is tagged by its content and loaded once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rightsize_backends::oci::image_archive;
use rightsize_backends::{Failure, ImageInfo};

use super::binary::Program;
use crate::context::Connection;
use crate::host::{self, Progress, json, runtime};
use crate::spec::{PullOptions, parse_reference};
use crate::{Error, Result};

pub(super) struct LocalImage {
    pub(super) tag: String,
    /// What it must run on, if it says so.
    architecture: Option<String>,
    archive: WriteArchive,
}

/// Writes an image under the given tag, as `docker save` would.
type WriteArchive = Box<dyn FnOnce(&str) -> Result<File, Failure> + Send>;

impl LocalImage {
    pub(super) fn binary(path: &Path) -> Result<Self> {
        let program = Program::read(path)?;
        Ok(Self {
            tag: format!("rightsize/binary:{}", &program.digest[..32]),
            architecture: Some(program.architecture.clone()),
            archive: Box::new(move |tag| Ok(program.into_archive(tag)?)),
        })
    }

    pub(super) fn archive(path: &Path) -> Result<Self> {
        let file =
            File::open(path).and_then(image_archive::unzipped).map_err(Error::io("read", path))?;
        let digest = image_archive::identify(&file).map_err(|failure| {
            let problem = format!("`{}`: {}", path.display(), failure.message);
            Error::invalid(problem, failure.hint.unwrap_or("write it with `docker save`".into()))
        })?;
        Ok(Self {
            tag: format!("rightsize/archive:{}", &digest[..32]),
            architecture: None,
            archive: Box::new(move |tag| image_archive::retag(&file, tag)),
        })
    }
}

pub(super) async fn ensure(
    connection: &'static Connection,
    path: PathBuf,
    describe: fn(&Path) -> Result<LocalImage>,
    options: &PullOptions,
) -> Result<(String, ImageInfo)> {
    let backend = &connection.backend;
    let failed =
        |failure| connection.failed(format!("make an image of `{}`", path.display()), failure);
    let source = path.canonicalize().map_err(Error::io("read", &path))?;
    let lock_path = super::lock_path(&json::digest(&(connection.name, source.as_os_str())));
    let _lock = host::lock_file(lock_path.clone()).await?;
    let shown = path.display().to_string();
    let progress = Progress::if_slow("loading", &shown, "reading it");
    let LocalImage { tag, architecture, archive } =
        progress.report_during(runtime::run_blocking(move || describe(&source))).await?;
    let reference = parse_reference(&tag)?;
    if let Some(info) = options.find(connection, &reference).await.map_err(failed)? {
        return Ok((tag, info));
    }

    let runs = backend.architecture().await.map_err(failed)?;
    if let Some(built_for) = architecture.filter(|built_for| *built_for != runs) {
        let feature = format!("`{}`, a program for {built_for}, on {runs}", path.display());
        let hint = format!("cross-compile it with `--target {runs}-unknown-linux-musl`");
        return Err(failed(Failure::unsupported(feature).with_hint(hint)));
    }
    let new_tag = tag.clone();
    progress.update("unpacking it");
    let load = async {
        backend.load_images(runtime::run_blocking(move || archive(&new_tag)).await?).await
    };
    progress.report_during(load).await.map_err(failed)?;
    progress.end("loaded");
    remove_predecessor(connection, &lock_path.with_extension("tag"), &tag).await;
    let missing =
        options.platform.as_ref().map_or("the backend did not load it".to_owned(), |platform| {
            format!("it is not for {platform}")
        });
    let info = options.find(connection, &reference).await.map_err(failed)?;
    Ok((tag, info.ok_or_else(|| failed(Failure::other(missing)))?))
}

/// Each rebuild gives a new image, and the old ones must not pile up.
pub(super) async fn remove_predecessor(connection: &Connection, record: &Path, tag: &str) {
    let previous = fs::read_to_string(record).unwrap_or_default();
    let _ = host::write_atomically(record, tag.as_bytes());
    if previous != tag
        && previous.starts_with("rightsize/")
        && let Ok(previous) = previous.parse()
    {
        // One that a container still uses stays, for `rightsize prune`.
        let _ = connection.backend.remove_image(&previous).await;
    }
}
