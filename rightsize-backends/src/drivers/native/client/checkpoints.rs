use std::os::fd::AsFd;

use super::Native;
use crate::drivers::native::supervisor::Request;
use crate::host::supervised::calls::missing;
use crate::{Failure, Reference, Result, host};

/// References come from files, and must not lead to an image. Those are stored under full names.
pub(super) fn ours(reference: &str) -> Result<String> {
    match reference.parse::<Reference>() {
        Ok(_) if reference.starts_with("rightsize/checkpoint:") => Ok(reference.to_owned()),
        _ => Err(Failure::other(format!("`{reference}` is not a checkpoint's reference"))),
    }
}

impl Native {
    pub(super) async fn capture_changes(&self, container: &str, name: String) -> Result<()> {
        let (directory, changes) = (self.store.container(container)?, host::scratch_file()?);
        self.call::<()>(container, Request::Capture, &[changes.as_fd()]).await?;
        self.with_store(move |store| {
            let lease = store.lease()?;
            let image = store.pinned(&directory).ok_or_else(|| missing(&directory))?;
            store.add_checkpoint(&name, image, changes, &lease)?;
            drop(lease);
            store.collect()
        })
        .await
    }
}
