//! The file that holds a workload's output.
//!
//! A record is a frame, the bytes, and the frame again, so the file reads in both directions. A
//! frame is a little-endian `u32`: the length, doubled, plus one for stderr.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::{Chunk, Stream};

const FRAME: usize = 4;
const LARGEST_CHUNK: usize = 64 << 10;
/// How much a reader takes in at once. It holds any record.
const BATCH: u64 = 512 << 10;
const GAP: &[u8] = b"\n[rightsize: output is missing here, since the disk was full]\n";

pub(crate) fn path(container: &Path) -> PathBuf {
    container.join("journal")
}

/// Adds to a journal.
pub(crate) struct Writer {
    file: File,
    length: u64,
    has_gap: bool,
}

impl Writer {
    pub(crate) fn new(file: File, length: u64) -> Self {
        Self { file, length, has_gap: false }
    }

    /// Gives the journal's new length. On a full disk a gap is better than a workload that hangs.
    pub(crate) fn append(&mut self, stream: Stream, bytes: &[u8]) -> u64 {
        for piece in bytes.chunks(LARGEST_CHUNK) {
            let mut records = framed(stream, piece);
            if self.has_gap {
                records = [framed(stream, GAP), records].concat();
            }
            self.has_gap = self.file.write_all_at(&records, self.length).is_err();
            if !self.has_gap {
                self.length += records.len() as u64;
            }
        }
        self.length
    }
}

fn framed(stream: Stream, bytes: &[u8]) -> Vec<u8> {
    let frame = ((bytes.len() as u32) << 1 | u32::from(stream == Stream::Stderr)).to_le_bytes();
    [&frame, bytes, &frame].concat()
}

fn parse(frame: [u8; FRAME]) -> (Stream, usize) {
    let frame = u32::from_le_bytes(frame);
    (if frame & 1 == 0 { Stream::Stdout } else { Stream::Stderr }, (frame >> 1) as usize)
}

/// Reads some whole records from `start` on, and gives where the next begins.
pub(crate) fn read(file: &File, start: u64, end: u64) -> io::Result<(Vec<Chunk>, u64)> {
    let mut batch = vec![0; (end - start).min(BATCH) as usize];
    file.read_exact_at(&mut batch, start)?;
    let (batch, mut chunks, mut at) = (Bytes::from(batch), Vec::new(), 0);
    while let Some((stream, size)) = batch[at..].first_chunk().copied().map(parse)
        && at + FRAME + size + FRAME <= batch.len()
    {
        chunks.push((stream, batch.slice(at + FRAME..at + FRAME + size)));
        at += FRAME + size + FRAME;
    }
    // A supervisor that was killed may have left half a record.
    Ok((chunks, if at == 0 { end } else { start + at as u64 }))
}

/// Where to start reading to get at least the last `lines` lines whole.
pub(crate) fn tail(file: &File, end: u64, lines: usize) -> io::Result<u64> {
    let (mut start, mut breaks, mut bytes) = (end, 0, Vec::new());
    while start > 0 && breaks <= lines {
        let mut frame = [0; FRAME];
        file.read_exact_at(&mut frame, start.saturating_sub(FRAME as u64))?;
        let size = parse(frame).1;
        let previous = start.checked_sub((FRAME + size + FRAME) as u64);
        let Some(previous) = previous.filter(|_| size <= LARGEST_CHUNK) else { return Ok(0) };
        bytes.resize(size, 0);
        file.read_exact_at(&mut bytes, previous + FRAME as u64)?;
        breaks += bytes.iter().filter(|byte| **byte == b'\n').count();
        start = previous;
    }
    Ok(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(file: &File, mut start: u64, end: u64) -> Vec<Chunk> {
        let mut all = Vec::new();
        while start < end {
            let (chunks, next) = read(file, start, end).unwrap();
            all.extend(chunks);
            start = next;
        }
        all
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn what_a_full_disk_has_lost_is_marked_once() {
        let (file, full) = (tempfile::tempfile().unwrap(), File::create("/dev/full").unwrap());
        let mut writer = Writer::new(file.try_clone().unwrap(), 0);
        for (disk, text) in [(&file, "a"), (&full, "b"), (&full, "c"), (&file, "d"), (&file, "e")] {
            writer.file = disk.try_clone().unwrap();
            writer.append(Stream::Stdout, text.as_bytes());
        }
        let chunks = read_all(&file, 0, writer.length).into_iter().map(|(_, bytes)| bytes);
        assert_eq!(chunks.collect::<Vec<_>>(), [b"a", GAP, b"d", b"e"]);
    }

    #[test]
    fn records_read_back_from_the_start_and_from_any_tail() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20 {
            let file = tempfile::tempfile().unwrap();
            let mut writer = Writer::new(file.try_clone().unwrap(), 0);
            let mut written: Vec<Chunk> = Vec::new();
            for _ in 0..random.usize(1..60) {
                let size = if random.bool() { random.usize(1..9) } else { LARGEST_CHUNK };
                let stream = if random.bool() { Stream::Stdout } else { Stream::Stderr };
                let mut bytes = vec![b'x'; size];
                bytes[0] = if random.bool() { b'\n' } else { b'y' };
                writer.append(stream, &bytes);
                written.push((stream, bytes.into()));
            }
            let end = file.metadata().unwrap().len();
            assert!(read_all(&file, 0, end) == written);
            assert!(read_all(&file, 0, end - 1) == written[..written.len() - 1]);

            let lines = random.usize(0..4);
            let last = read_all(&file, tail(&file, end, lines).unwrap(), end);
            let breaks = last.iter().filter(|(_, bytes)| bytes[0] == b'\n').count();
            assert!(written.ends_with(&last));
            assert!(breaks == lines + 1 || last.len() == written.len());
        }
    }
}
