//! Recognises compression by content, since archives carry no media types.
//!
//! zstd is read with `ruzstd`, which needs no C compiler.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};

use crate::Result;
use crate::drivers::native::context::Context;
use crate::drivers::native::tree::Slice;
use crate::host::bulk;

const BUFFER: usize = 1 << 18;

/// Gives a gzip, zstd or plain file as a plain one.
pub(crate) fn decompress(source: Slice) -> Result<Slice> {
    let mut start = Vec::new();
    source.clone().take(4).read_to_end(&mut start)?;
    let plain = match start[..] {
        [0x1f, 0x8b, ..] => bulk::gunzip(source),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            bulk::unpack("zstd", source, unzstd)
        }
        _ => return Ok(source),
    };
    plain.and_then(Slice::whole).cannot("decompress the image")
}

/// A stream may have many frames, and `zstd:chunked` puts its index in skippable ones.
fn unzstd(mut from: BufReader<Slice>, to: &mut File) -> io::Result<()> {
    while !from.fill_buf()?.is_empty() {
        match StreamingDecoder::new(&mut from) {
            Ok(frame) => _ = io::copy(&mut BufReader::with_capacity(BUFFER, frame), to)?,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => _ = from.seek(io::SeekFrom::Current(length.into()))?,
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    Ok(())
}
