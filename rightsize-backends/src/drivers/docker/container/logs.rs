use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bollard::container::LogOutput;
use bollard::query_parameters::LogsOptionsBuilder;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::drivers::docker::Docker;
use crate::{Chunk, Chunks, Failure, LogRange, Result, Stream};

/// Docker logs a long line in pieces of this size, and a shorter last one.
const PIECE: usize = 16 << 10;

impl Docker {
    pub(crate) fn output(&self, name: &str, range: LogRange) -> Chunks {
        let log = Log { api: self.api.clone(), name: name.to_owned(), is_podman: self.is_podman };
        match range {
            LogRange::Follow => log.follow(),
            range => log.read(range),
        }
    }
}

struct Log {
    api: bollard::Docker,
    name: String,
    is_podman: bool,
}

impl Log {
    /// Docker 20.10 often ends a follow before an exiting container's last line, which a plain
    /// read then has. So the log is read once more, and what lies past the bytes already seen is
    /// passed on.
    fn follow(self) -> Chunks {
        let seen: Arc<[AtomicUsize; 2]> = Arc::default();
        let live = self.read(LogRange::Follow).inspect_ok({
            let seen = Arc::clone(&seen);
            move |(stream, bytes)| _ = seen[*stream as usize].fetch_add(bytes.len(), Relaxed)
        });
        let rest = stream::once(async move { self.read(LogRange::All) })
            .flatten()
            .map_ok(move |(stream, bytes)| {
                let known = seen[stream as usize].load(Relaxed).min(bytes.len());
                seen[stream as usize].fetch_sub(known, Relaxed);
                (stream, bytes.slice(known..))
            })
            .try_filter(|(_, bytes)| ready(!bytes.is_empty()));
        live.chain(rest).take_while(|chunk| ready(!chunk.as_ref().is_err_and(is_removed))).boxed()
    }

    fn read(&self, range: LogRange) -> Chunks {
        let options = LogsOptionsBuilder::new().stdout(true).stderr(true);
        let options = match range {
            LogRange::All => options,
            LogRange::Tail(lines) => options.tail(&lines.to_string()),
            LogRange::Follow => options.follow(true),
        };
        // Without a time, an empty piece would not be sent.
        let options = options.timestamps(!self.is_podman).build();
        let pieces = self.api.logs(&self.name, Some(options)).map(|output| framed(output?));
        if self.is_podman {
            return pieces.boxed();
        }
        // A tail may begin within a line.
        let mut is_in_line = [matches!(range, LogRange::Tail(_)); 2];
        let mend = move |(stream, piece): Chunk| {
            (stream, with_line_break(without_time(piece), &mut is_in_line[stream as usize]))
        };
        pieces.map_ok(mend).boxed()
    }
}

fn without_time(piece: Bytes) -> Bytes {
    piece.slice(piece.iter().position(|&byte| byte == b' ').map_or(0, |space| space + 1)..)
}

/// Docker 20.10 leaves the line break off the last piece of a long line.
fn with_line_break(piece: Bytes, is_in_line: &mut bool) -> Bytes {
    let is_open = !piece.ends_with(b"\n");
    let lacks_break = is_open && *is_in_line && piece.len() < PIECE;
    *is_in_line = is_open && !lacks_break;
    if lacks_break { [&piece[..], b"\n"].concat().into() } else { piece }
}

fn is_removed(failure: &Failure) -> bool {
    let signatures = ["marked for removal", "no such container", "has already been removed"];
    failure.kind == crate::FailureKind::NotFound
        || signatures.iter().any(|it| failure.message.contains(it))
}

/// Podman reports an error in the middle of a log as text between the frames.
fn framed(output: LogOutput) -> Result<Chunk> {
    match output {
        LogOutput::Console { message } => {
            Err(Failure::other(String::from_utf8_lossy(&message).trim()))
        }
        output => Ok(chunk(output)),
    }
}

pub(crate) fn chunk(output: LogOutput) -> Chunk {
    match output {
        LogOutput::StdErr { message } => (Stream::Stderr, message),
        other => (Stream::Stdout, other.into_bytes()),
    }
}
