//! Moves the workload's output from its pipes into the journal.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::{Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionbio, ioctl_fionread};

use crate::Stream;
use crate::drivers::native::journal;

/// For one start of the workload.
pub(super) struct Recorder {
    pipes: [(Stream, PipeReader); 2],
    /// Held from the reading of a pipe until the journal's new length has been reported.
    journal: Mutex<journal::Writer>,
}

impl Recorder {
    /// Also gives the workload's stdout and stderr.
    pub(super) fn new(journal: File, length: u64) -> io::Result<(Self, [PipeWriter; 2])> {
        let ((stdout, out), (stderr, err)) = (io::pipe()?, io::pipe()?);
        // A process that opens `/proc/1/fd/1` to read could take what we have just counted.
        [&stdout, &stderr].into_iter().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        let pipes = [(Stream::Stdout, stdout), (Stream::Stderr, stderr)];
        Ok((Self { pipes, journal: Mutex::new(journal::Writer::new(journal, length)) }, [out, err]))
    }

    /// Records until both pipes are closed and empty.
    pub(super) fn record(&self, grown: impl Fn(u64)) {
        let mut open: Vec<_> =
            self.pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)).collect();
        while !open.is_empty() {
            let _ = poll(&mut open, None);
            self.catch_up(&grown);
            open.retain(|pipe| pipe.revents() != PollFlags::HUP);
        }
    }

    /// Records all that has been written by now, and reports each new length of the journal.
    pub(super) fn catch_up(&self, grown: impl Fn(u64)) {
        let mut journal = self.journal.lock().unwrap_or_else(PoisonError::into_inner);
        for (stream, pipe) in &self.pipes {
            // No more than that, since a workload may never stop writing.
            let Ok(waiting @ 1..) = ioctl_fionread(pipe) else { continue };
            let mut bytes = vec![0; waiting as usize];
            if let Ok(size @ 1..) = (&*pipe).read(&mut bytes) {
                grown(journal.append(*stream, &bytes[..size]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::io::Write;

    use super::*;

    #[test]
    fn what_has_been_written_is_recorded_on_request_and_the_rest_at_the_end() {
        let (file, length) = (tempfile::tempfile().unwrap(), Cell::new(0));
        let recorded = || journal::read(&file, 0, length.get()).unwrap().0;
        let (recorder, [mut out, mut err]) = Recorder::new(file.try_clone().unwrap(), 0).unwrap();
        recorder.catch_up(|_| panic!("nothing has been written"));

        out.write_all(b"ready").unwrap();
        err.write_all(b"warning").unwrap();
        recorder.catch_up(|grown| length.set(grown));
        assert_eq!(
            recorded(),
            [(Stream::Stdout, "ready".into()), (Stream::Stderr, "warning".into())]
        );

        err.write_all(b"last").unwrap();
        drop((out, err));
        recorder.record(|grown| length.set(grown));
        assert_eq!(recorded()[2..], [(Stream::Stderr, "last".into())]);
    }
}
