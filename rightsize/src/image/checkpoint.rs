//! A checkpoint in the place of an image.

use crate::context::{Connection, is_backend};
use crate::spec::CheckpointImage;
use crate::{Error, Result};

impl CheckpointImage {
    /// Only the backend that has captured a checkpoint can restore it.
    pub(crate) fn ensure_usable(&self, connection: &Connection) -> Result<()> {
        if !is_backend(&self.backend, connection.name) {
            let captured_by = self.backend.clone();
            return Err(Error::CheckpointMismatch { captured_by, backend: connection.name });
        }
        connection.require(connection.backend.capabilities().checkpoint, "checkpoints")
    }

    /// Runs on the I/O runtime.
    pub(crate) async fn ensure_present(&self, connection: &Connection) -> Result<()> {
        let reference = self.reference.clone();
        match connection.backend.has_checkpoint(&reference).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::CheckpointMissing { reference }),
            Err(failure) => Err(connection.failed(format!("look for `{reference}`"), failure)),
        }
    }
}
