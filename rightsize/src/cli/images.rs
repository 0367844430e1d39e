//! `rightsize load`, `pull` and `unload`.

use std::fs::File;
use std::path::Path;

use super::{Outcome, backends, say};
use crate::context::Connection;
use crate::host::{Progress, settings};
use crate::spec::parse_reference;
use crate::{Error, image};

/// An engine has commands of its own for this, so the native store is the default.
async fn store() -> Outcome<Connection> {
    backends::connect(settings().backend.as_deref().unwrap_or("native")).await
}

pub(super) async fn load(path: &Path) -> Outcome {
    let archive = File::open(path).map_err(Error::io("read", path))?;
    let connection = store().await?;
    let shown = path.display().to_string();
    let progress = Progress::if_slow("loading", &shown, "unpacking it");
    let loaded = progress.report_during(connection.backend.load_images(archive)).await;
    loaded.map_err(|failure| connection.failed(format!("load `{}`", path.display()), failure))?;
    Ok(say!("loaded {} for the {} backend", path.display(), connection.name)?)
}

pub(super) async fn pull(name: &str) -> Outcome {
    let (name, connection) = (image::pull::mirrored(name)?, store().await?);
    let pulled = image::pull::fetch(&connection, &name, None).await;
    pulled.map_err(|failure| connection.failed(format!("pull `{name}`"), failure))?;
    Ok(say!("pulled {name} for the {} backend", connection.name)?)
}

/// Always from the native store, since an engine's images are not ours to remove.
pub(super) async fn unload(name: &str) -> Outcome {
    let (reference, connection) = (parse_reference(name)?, backends::connect("native").await?);
    let removed = connection.backend.remove_image(&reference).await;
    removed.map_err(|failure| connection.failed(format!("remove `{name}`"), failure))?;
    Ok(say!("{name} is not in the native store now")?)
}
