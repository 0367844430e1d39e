use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bollard::container::LogOutput;
use bollard::query_parameters::LogsOptionsBuilder;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::{Chunk, Chunks, Failure, LogRange, Result, Stream};

pub(crate) fn stream(api: &bollard::Docker, name: &str, range: LogRange) -> Chunks {
    match range {
        LogRange::All => request(api, name, LogsOptionsBuilder::new()),
        LogRange::Tail(lines) => {
            request(api, name, LogsOptionsBuilder::new().tail(&lines.to_string()))
        }
        LogRange::Follow => follow(api, name),
    }
}

/// Docker 20.10 often ends a follow before an exiting container's last line, which a plain read
/// then has. So the log is read once more, and what lies past the bytes already seen is passed on.
fn follow(api: &bollard::Docker, name: &str) -> Chunks {
    let seen: Arc<[AtomicUsize; 2]> = Arc::default();
    let live = request(api, name, LogsOptionsBuilder::new().follow(true)).inspect_ok({
        let seen = Arc::clone(&seen);
        move |(stream, bytes)| _ = seen[*stream as usize].fetch_add(bytes.len(), Relaxed)
    });
    let (api, name) = (api.clone(), name.to_owned());
    let rest = stream::once(async move { request(&api, &name, LogsOptionsBuilder::new()) })
        .flatten()
        .map_ok(move |(stream, bytes)| {
            let known = seen[stream as usize].load(Relaxed).min(bytes.len());
            seen[stream as usize].fetch_sub(known, Relaxed);
            (stream, bytes.slice(known..))
        })
        .try_filter(|(_, bytes)| ready(!bytes.is_empty()));
    live.chain(rest).take_while(|chunk| ready(!chunk.as_ref().is_err_and(is_removed))).boxed()
}

fn is_removed(failure: &Failure) -> bool {
    let signatures = ["marked for removal", "no such container", "has already been removed"];
    failure.kind == crate::FailureKind::NotFound
        || signatures.iter().any(|it| failure.message.contains(it))
}

fn request(api: &bollard::Docker, name: &str, options: LogsOptionsBuilder) -> Chunks {
    let options = options.stdout(true).stderr(true).build();
    api.logs(name, Some(options)).map(|output| framed(output?)).boxed()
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
