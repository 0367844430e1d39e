//! Recognises compression by content, since archives carry no media types.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};

use crate::drivers::native::context::Context;
use crate::drivers::native::tree::Slice;
use crate::{Failure, Result, host};

const BUFFER: usize = 1 << 18;

/// Gives a gzip, zstd or plain file as a plain one, which must have the SHA-256 `expected`.
pub(crate) fn decompress(source: Slice, expected: Option<&str>) -> Result<Slice> {
    let mut reader = BufReader::with_capacity(BUFFER, source.clone());
    let plain = match reader.fill_buf()? {
        [0x1f, 0x8b, ..] => spool(|to| copy(flate2::bufread::MultiGzDecoder::new(reader), to))?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            spool(|to| unzstd(reader, to))?
        }
        _ => source,
    };
    if let Some(expected) = expected {
        let mut hashing = host::Hashing::new(io::sink());
        copy(plain.clone(), &mut hashing)?;
        if hashing.finish().1 != expected {
            return Err(Failure::other(format!(
                "layer `sha256:{expected}` does not match its digest"
            ))
            .with_hint("the image is damaged; save or push it again"));
        }
    }
    Ok(plain)
}

fn spool(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Slice> {
    let mut file = host::scratch_file()?;
    fill(&mut file).cannot("decompress the image")?;
    Ok(Slice::whole(file)?)
}

/// A stream may have many frames, and `zstd:chunked` puts its index in skippable ones.
fn unzstd(mut from: BufReader<Slice>, to: &mut dyn Write) -> io::Result<()> {
    while !from.fill_buf()?.is_empty() {
        match StreamingDecoder::new(&mut from) {
            Ok(frame) => copy(frame, to)?,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => _ = from.seek(io::SeekFrom::Current(length.into()))?,
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    Ok(())
}

fn copy(from: impl Read, to: &mut dyn Write) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(BUFFER, from), to).map(drop)
}
