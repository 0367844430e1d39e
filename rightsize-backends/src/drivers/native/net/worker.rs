use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::retry_on_intr;

/// A thread in its spawner's namespaces. Dropping this stops it, and waits for that.
pub(super) struct Worker {
    stop: Stop,
    thread: Option<JoinHandle<io::Result<()>>>,
}

/// Becomes readable when the worker is to return.
#[derive(Clone)]
pub(super) struct Stop(Arc<OwnedFd>);

impl Worker {
    pub(super) fn spawn(
        work: impl FnOnce(Stop) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let stop = Stop(Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?));
        let theirs = stop.clone();
        Ok(Self { stop, thread: Some(thread::Builder::new().spawn(|| work(theirs))?) })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = rustix::io::write(&self.stop, &1u64.to_ne_bytes());
        self.thread.take().map(JoinHandle::join);
    }
}

impl Stop {
    /// Waits until `source` can be read, or gives `false` once it is time to stop.
    pub(super) fn or_readable(&self, source: impl AsFd) -> io::Result<bool> {
        let mut events = [PollFd::new(self, PollFlags::IN), PollFd::new(&source, PollFlags::IN)];
        retry_on_intr(|| poll(&mut events, None))?;
        Ok(events[0].revents().is_empty())
    }
}

impl AsFd for Stop {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
