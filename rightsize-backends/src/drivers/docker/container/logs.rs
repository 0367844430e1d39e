use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bollard::container::LogOutput;
use bollard::query_parameters::LogsOptionsBuilder;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::podman_follow::Workload;
use crate::drivers::docker::Docker;
use crate::{Chunk, Chunks, Failure, FailureKind, LogRange, Result, Stream};

/// Docker logs a long line in pieces of this size, and a shorter last one.
const PIECE: usize = 16 << 10;

impl Docker {
    pub(crate) fn output(&self, name: &str, range: LogRange) -> Chunks {
        let log = Log { api: self.api.clone(), name: name.to_owned(), is_podman: self.is_podman };
        match range {
            LogRange::Follow if self.is_podman => {
                let workload = Workload::new(self, name);
                without_repeats(workload.reads(move |range| log.read(range)))
            }
            // Docker 20.10 often ends a follow before an exiting container's last line, which a
            // plain read then has.
            LogRange::Follow => {
                let ranges = stream::iter([LogRange::Follow, LogRange::All]);
                without_repeats(ranges.map(move |range| Ok(log.read(range))).boxed())
            }
            LogRange::Tail(_) if self.garbles_tails => log.read(LogRange::All),
            range => log.read(range),
        }
    }
}

/// Joins reads that each start at the log's beginning. It ends if the container is removed.
fn without_repeats(reads: BoxStream<'static, Result<Chunks>>) -> Chunks {
    let delivered: Arc<[AtomicUsize; 2]> = Arc::default();
    let news_of = move |read: Chunks| {
        let (delivered, mut position) = (Arc::clone(&delivered), [0; 2]);
        read.map_ok(move |(stream, bytes)| {
            let position = &mut position[stream as usize];
            *position += bytes.len();
            let new =
                position.saturating_sub(delivered[stream as usize].fetch_max(*position, Relaxed));
            (stream, bytes.slice(bytes.len() - new..))
        })
    };
    (reads.map_ok(news_of).try_flatten())
        .try_filter(|(_, bytes)| ready(!bytes.is_empty()))
        .take_while(|chunk| ready(!chunk.as_ref().is_err_and(is_removed)))
        .boxed()
}

struct Log {
    api: bollard::Docker,
    name: String,
    is_podman: bool,
}

impl Log {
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
    failure.kind == FailureKind::NotFound || failure.message.contains("marked for removal")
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
