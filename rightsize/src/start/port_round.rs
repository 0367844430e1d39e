//! The order in which host ports are handed out.
//!
//! The port of a container that is starting or halted looks free. So all who share a cache take their
//! turns in one round, in which a port comes up again only after all the others.

use std::io::{self, ErrorKind, Read, Seek, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use crate::host::{Lock, rng};

/// Below every system's ephemeral range, so that no outgoing connection takes one from us.
pub(super) const CANDIDATES: Range<u16> = 20_000..32_000;

const LENGTH: u16 = CANDIDATES.end - CANDIDATES.start;

/// The product of the prime factors of `LENGTH`. A stride of one more than any multiple meets every port.
const STRIDE_UNIT: u16 = 2 * 3 * 5;

/// A turn takes microseconds, unless its process has been stopped, as by Ctrl-Z or a debugger.
const LOCK_ATTEMPTS: usize = 200;
const LOCK_PAUSE: Duration = Duration::from_micros(500);

/// Gives ports without end.
pub(super) struct Round {
    /// Holds the last position and the seed. `None` once it has failed: a full disk or a stopped process
    /// is no reason to fail a start, which then goes on alone.
    record: Option<PathBuf>,
    position: u16,
    /// Decides the stride. Each cache has its own, or two users of one engine would fall into step and
    /// collide at every turn.
    seed: u16,
}

impl Round {
    pub(super) fn recorded_in(path: PathBuf) -> Self {
        Self { record: Some(path), position: rng().u16(..), seed: rng().u16(..) }
    }

    fn advance(&mut self) {
        let stride = self.seed % (LENGTH / STRIDE_UNIT) * STRIDE_UNIT + 1;
        self.position = (self.position % LENGTH + stride) % LENGTH;
    }

    fn advance_with_others(&mut self) -> io::Result<()> {
        let lock = self.lock()?;
        let (mut file, mut record) = (lock.file(), [[0; 2]; 2]);
        // The first to come begins the round.
        if file.read_exact(record.as_flattened_mut()).is_ok() {
            [self.position, self.seed] = record.map(u16::from_le_bytes);
        }
        self.advance();
        file.rewind()?;
        file.write_all([self.position, self.seed].map(u16::to_le_bytes).as_flattened())
    }

    fn lock(&self) -> io::Result<Lock> {
        let path = self.record.as_ref().ok_or(ErrorKind::NotFound)?;
        for _ in 0..LOCK_ATTEMPTS {
            if let Some(lock) = Lock::try_acquire(path)? {
                return Ok(lock);
            }
            thread::sleep(LOCK_PAUSE);
        }
        Err(ErrorKind::TimedOut.into())
    }
}

impl Iterator for Round {
    type Item = u16;

    fn next(&mut self) -> Option<u16> {
        if self.advance_with_others().is_err() {
            self.record = None;
            self.advance();
        }
        Some(CANDIDATES.start + self.position)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::NamedTempFile;

    use super::*;

    fn is_each_port_once(ports: impl Iterator<Item = u16>) -> bool {
        let mut ports: Vec<_> = ports.take(CANDIDATES.len()).collect();
        ports.sort();
        ports.into_iter().eq(CANDIDATES)
    }

    #[test]
    fn starts_that_share_a_record_get_each_port_once() {
        let mut random = fastrand::Rng::with_seed(5);
        for record in [vec![], vec![7], vec![0xff; 4], random.u32(..).to_le_bytes().into()] {
            let file = NamedTempFile::new().unwrap();
            fs::write(&file, &record).unwrap();
            let start = |_| Round::recorded_in(file.path().to_owned()).take(random.usize(1..4));
            assert!(is_each_port_once(CANDIDATES.flat_map(start)), "from {record:?}");
        }
    }

    #[test]
    fn a_start_goes_on_alone_if_the_record_stays_locked_or_cannot_be_made() {
        let file = NamedTempFile::new().unwrap();
        let _held = Lock::acquire(file.path()).unwrap();
        for path in [file.path().to_owned(), file.path().join("ports")] {
            assert!(is_each_port_once(Round::recorded_in(path)));
        }
    }
}
