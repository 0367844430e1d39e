//! Output is read straight from the journal. The supervisor only says how long that is.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::calls::{missing, status};
use super::journal;
use super::status::Query;
use crate::{Chunk, Chunks, LogRange, Result, host};

pub(crate) async fn stream(directory: PathBuf, range: LogRange) -> Result<Chunks> {
    let file = Arc::new(File::open(journal::path(&directory)).map_err(|_| missing(&directory))?);
    let status = status(&directory, Query::Now).await?.ok_or_else(|| missing(&directory))?;
    let end = status.journal_length;
    let position = match range {
        LogRange::Tail(lines) => {
            let file = Arc::clone(&file);
            host::blocking(move || journal::tail(&file, end, lines)).await?
        }
        _ => 0,
    };
    let follows = range == LogRange::Follow && status.is_alive();
    let batches =
        stream::try_unfold(Reader { directory, file, position, end, follows }, Reader::next);
    Ok(batches.map_ok(|chunks| stream::iter(chunks).map(Ok)).try_flatten().boxed())
}

struct Reader {
    directory: PathBuf,
    file: Arc<File>,
    position: u64,
    end: u64,
    follows: bool,
}

impl Reader {
    async fn next(mut self) -> Result<Option<(Vec<Chunk>, Self)>> {
        if self.position >= self.end && self.follows {
            (self.end, self.follows) =
                match status(&self.directory, Query::Watch { past: self.end }).await? {
                    Some(status) => (status.journal_length, status.is_alive()),
                    // Removed, but the open file still has its last words.
                    None => (self.file.metadata()?.len(), false),
                };
        }
        if self.position >= self.end {
            return Ok(None);
        }
        // The read is short and from the page cache, but a long journal takes many.
        tokio::task::yield_now().await;
        let (chunks, position) = journal::read(&self.file, self.position, self.end)?;
        Ok(Some((chunks, Self { position, ..self })))
    }
}
