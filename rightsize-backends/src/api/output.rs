use bytes::Bytes;
use futures_util::stream::BoxStream;

use crate::{Failure, Result};

/// One of a process's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// A piece of output, cut anywhere: in the middle of a line, or of a character.
pub type Chunk = (Stream, Bytes);

/// Output as it is read. A slow reader slows the stream; nothing piles up in memory.
pub type Chunks = BoxStream<'static, Result<Chunk>>;

/// Which part of a container's output to stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogRange {
    /// Everything written so far.
    All,
    /// At least this many of the last lines written so far.
    Tail(usize),
    /// Everything, each byte once, until the workload has exited or the container is removed.
    Follow,
}

/// The output of a command, up to a limit.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Captured {
    /// Standard output.
    pub stdout: Vec<u8>,
    /// Standard error.
    pub stderr: Vec<u8>,
}

impl Captured {
    /// The most that a command may write, both streams together.
    pub const LIMIT: usize = 256 << 20;

    /// Appends to a stream. Past the limit it fails, and the driver passes that on.
    pub fn push(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        if self.stdout.len() + self.stderr.len() + bytes.len() > Self::LIMIT {
            let message = format!("the command wrote more than {} MiB", Self::LIMIT >> 20);
            return Err(Failure::other(message)
                .with_hint("send the output to a file and fetch it with `copy_file_from`"));
        }
        match stream {
            Stream::Stdout => self.stdout.extend_from_slice(bytes),
            Stream::Stderr => self.stderr.extend_from_slice(bytes),
        }
        Ok(())
    }
}
