use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// A part of a file, so that an archive within an archive is read where it lies.
#[derive(Clone)]
pub(crate) struct Slice {
    pub(crate) file: Arc<File>,
    pub(crate) start: u64,
    pub(crate) length: u64,
    position: u64,
}

impl Slice {
    pub(crate) fn new(file: Arc<File>, start: u64, length: u64) -> Self {
        Self { file, start, length, position: 0 }
    }

    pub(crate) fn whole(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self::new(Arc::new(file), 0, length))
    }

    /// The `length` bytes at `offset` of this slice.
    pub(crate) fn part(&self, offset: u64, length: u64) -> io::Result<Self> {
        if offset.checked_add(length).is_none_or(|end| end > self.length) {
            return Err(cut_short());
        }
        Ok(Self::new(Arc::clone(&self.file), self.start + offset, length))
    }

    /// Appends the slice to a file without passing it through this process.
    pub(crate) fn send_to(&self, file: &File) -> io::Result<()> {
        let (mut offset, end) = (self.start, self.start + self.length);
        while offset < end {
            let rest = (end - offset) as usize;
            if rustix::fs::sendfile(file, &self.file, Some(&mut offset), rest)? == 0 {
                return Err(cut_short());
            }
        }
        Ok(())
    }
}

fn cut_short() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the archive is cut short")
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(self.position).min(buffer.len() as u64);
        let read = self.file.read_at(&mut buffer[..wanted as usize], self.start + self.position)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for Slice {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
