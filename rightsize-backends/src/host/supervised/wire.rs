//! Calls between our processes: one connection, one line of JSON each way, and descriptors beside
//! the request.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::thread;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{Failure, Result};

const ANCILLARY_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// Opens the socket through which the process that looks after `directory` is called.
pub(crate) fn listen(directory: &Path) -> io::Result<UnixListener> {
    with_address(directory, UnixListener::bind)
}

/// A socket's path may have 107 bytes, and the cache's alone can be longer.
fn with_address<T>(directory: &Path, act: fn(String) -> io::Result<T>) -> io::Result<T> {
    let directory = File::open(directory)?;
    act(format!("/proc/self/fd/{}/socket", directory.as_raw_fd()))
}

/// A request that has been sent. Its methods fail with an [`io::Error`] if the other process is
/// gone, and otherwise give what that answered.
pub(crate) struct Call(UnixStream);

impl Call {
    pub(crate) fn to(
        directory: &Path,
        request: &impl Serialize,
        files: &[BorrowedFd<'_>],
    ) -> io::Result<Self> {
        Self::over(with_address(directory, UnixStream::connect)?, request, files)
    }

    pub(crate) fn over(
        socket: UnixStream,
        request: &impl Serialize,
        files: &[BorrowedFd<'_>],
    ) -> io::Result<Self> {
        send(&socket, request, files).map(|()| Self(socket))
    }

    pub(crate) fn wait<T: DeserializeOwned>(&self) -> io::Result<Result<T>> {
        receive(&self.0).map(|(answer, _)| answer)
    }

    pub(crate) async fn answer<T: DeserializeOwned>(self) -> io::Result<Result<T>> {
        self.0.set_nonblocking(true)?;
        let mut socket = BufReader::with_capacity(512, tokio::net::UnixStream::from_std(self.0)?);
        let mut line = Vec::new();
        socket.read_until(b'\n', &mut line).await?;
        Ok(serde_json::from_slice(&line)?)
    }
}

/// Whether a call failed because no process is there to answer it.
pub(crate) fn is_gone(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    matches!(
        error.kind(),
        NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof
    )
}

/// The receiving end of a [`Call`].
pub(crate) struct Caller {
    pub(crate) socket: UnixStream,
    files: std::vec::IntoIter<OwnedFd>,
}

impl Caller {
    pub(crate) fn accept<T: DeserializeOwned>(socket: UnixStream) -> io::Result<(T, Self)> {
        let (request, files) = receive(&socket)?;
        Ok((request, Self { socket, files: files.into_iter() }))
    }

    /// The next of the descriptors that came with the request.
    pub(crate) fn file<T: From<OwnedFd>>(&mut self) -> Result<T> {
        // The kernel drops those that do not fit the receiver's table.
        self.files.next().map(T::from).ok_or_else(|| Failure::other("too many open files"))
    }

    pub(crate) fn reply(&self, answer: Result<impl Serialize>) {
        // A caller that has left wants no answer.
        let _ = send(&self.socket, &answer, &[]);
    }
}

/// Answers each call on a thread of its own, which is free to enter other namespaces.
pub(crate) fn serve<T: DeserializeOwned>(
    listener: &UnixListener,
    handle: impl Fn(T, Caller) + Sync,
) -> ! {
    thread::scope(|scope| {
        loop {
            let answering = listener.accept().and_then(|(socket, _)| {
                let answer = || Caller::accept(socket).map(|(call, caller)| handle(call, caller));
                thread::Builder::new().spawn_scoped(scope, answer)
            });
            if answering.is_err() {
                // Out of descriptors or threads, until some call ends.
                thread::sleep(Duration::from_millis(10));
            }
        }
    })
}

fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    files: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut space = [MaybeUninit::uninit(); ANCILLARY_SPACE];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    assert!(files.is_empty() || ancillary.push(SendAncillaryMessage::ScmRights(files)));
    let data = [IoSlice::new(&line)];
    let sent = retry_on_intr(|| sendmsg(socket, &data, &mut ancillary, SendFlags::NOSIGNAL))?;
    socket.write_all(&line[sent..])
}

fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let (mut line, mut files, mut buffer) = (Vec::new(), Vec::new(), [0; 4096]);
    while line.last() != Some(&b'\n') {
        let mut space = [MaybeUninit::uninit(); ANCILLARY_SPACE];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let data = &mut [IoSliceMut::new(&mut buffer)];
        match retry_on_intr(|| recvmsg(socket, data, &mut ancillary, RecvFlags::CMSG_CLOEXEC))?
            .bytes
        {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            read => line.extend_from_slice(&buffer[..read]),
        }
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                files.extend(received);
            }
        }
    }
    Ok((serde_json::from_slice(&line)?, files))
}
