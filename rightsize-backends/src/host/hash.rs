//! SHA-256, of bytes and of streams.

use std::io::{self, Write};

use sha2::{Digest, Sha256};

/// The SHA-256 of `bytes`, in lowercase hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A writer that hashes what passes through it.
#[derive(Debug)]
pub struct Hashing<W> {
    writer: W,
    hasher: Sha256,
}

impl<W: Write> Hashing<W> {
    /// Wraps `writer`.
    pub fn new(writer: W) -> Self {
        Self { writer, hasher: Sha256::new() }
    }

    /// The writer, and the SHA-256 of what was written, in lowercase hexadecimal.
    pub fn finish(self) -> (W, String) {
        (self.writer, hex::encode(self.hasher.finalize()))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
