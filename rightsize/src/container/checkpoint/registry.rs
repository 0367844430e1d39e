//! Named checkpoints: one JSON file each.

use std::fs;
use std::path::PathBuf;

use super::{Checkpoint, Record};
use crate::host::{self, HeldLock, json, runtime};
use crate::{Error, Result, cleanup};

impl Checkpoint {
    /// The checkpoint of this name. A record that is corrupt, or whose files are gone, is removed.
    pub async fn find(name: impl AsRef<str>) -> Result<Option<Self>> {
        let name = checked(name.as_ref())?;
        if !path(&name).exists() {
            return Ok(None);
        }
        let connection = cleanup::connect().await?;
        runtime::run_to_completion(async move {
            let _lock = lock(&name).await?;
            if let Some(checkpoint) = read(&name) {
                if checkpoint.image().ensure_usable(connection).is_err() {
                    return Ok(Some(checkpoint));
                }
                match checkpoint.image().ensure_present(connection).await {
                    Err(Error::CheckpointMissing { .. }) => {}
                    probed => return probed.map(|()| Some(checkpoint)),
                }
            }
            let _ = fs::remove_file(path(&name));
            Ok(None)
        })
        .await
    }

    /// The named checkpoints of every backend, by name. No backend is asked.
    pub async fn list() -> Result<Vec<Self>> {
        host::check_cache()?;
        let files = fs::read_dir(directory()).into_iter().flatten().flatten();
        let checkpoint = |file: String| read(&checked(file.strip_suffix(".json")?).ok()?);
        let mut all: Vec<Self> =
            files.filter_map(|it| checkpoint(it.file_name().into_string().ok()?)).collect();
        all.sort_by(|one, other| one.name().cmp(&other.name()));
        Ok(all)
    }

    /// Removes the checkpoint of this name, and tells whether there was one.
    ///
    /// Containers restored from it go on running. Of another backend's, only the record goes.
    pub async fn remove(name: impl AsRef<str>) -> Result<bool> {
        let name = checked(name.as_ref())?;
        if !path(&name).exists() {
            return Ok(false);
        }
        let connection = cleanup::connect().await?;
        runtime::run_to_completion(async move {
            let _lock = lock(&name).await?;
            if let Some(checkpoint) =
                read(&name).filter(|it| it.image().ensure_usable(connection).is_ok())
            {
                let removed = connection.backend.remove_checkpoint(checkpoint.reference()).await;
                removed
                    .map_err(|it| connection.failed(format!("remove checkpoint `{name}`"), it))?;
            }
            Ok(fs::remove_file(path(&name)).is_ok())
        })
        .await
    }
}

pub(super) fn checked(name: &str) -> Result<String> {
    let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if (1..=41).contains(&name.len()) && name.bytes().all(allowed) && !name.starts_with('-') {
        return Ok(name.to_owned());
    }
    Err(Error::invalid(
        format!("`{}` is not a checkpoint's name", name.escape_debug()),
        "use up to 41 lowercase letters, digits and hyphens, with no hyphen first",
    ))
}

pub(super) async fn lock(name: &str) -> Result<HeldLock> {
    host::lock_file(host::cache_dir().join("locks").join(format!("checkpoint-{name}"))).await
}

pub(super) fn write(name: &str, record: &Record) -> Result<()> {
    json::write(&path(name), record)
}

fn read(name: &str) -> Option<Checkpoint> {
    Some(Checkpoint(Record { name: Some(name.to_owned()), ..json::read(&path(name))? }))
}

fn path(name: &str) -> PathBuf {
    directory().join(format!("{name}.json"))
}

fn directory() -> PathBuf {
    host::cache_dir().join("checkpoints")
}
