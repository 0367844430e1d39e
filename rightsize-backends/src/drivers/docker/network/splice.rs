//! Joins two TCP connections. A close arrives as a close, and a reset as a reset, each after the
//! bytes that came before it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{self, Shutdown};

use mio::event::Event;
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use crate::host::reset::prepare_reset;

const INTERESTS: Interest = Interest::READABLE.add(Interest::WRITABLE);
const BUFFER: usize = 64 << 10;

struct End {
    stream: TcpStream,
    /// What is still to be written to it.
    backlog: Vec<u8>,
    /// All that it has sent has been read.
    has_ended: bool,
    /// Of the first read or write that failed. The system tells of a reset only once.
    failure: Option<ErrorKind>,
}

/// Blocks until both have closed, or one has been reset.
pub(super) fn splice(one: net::TcpStream, other: net::TcpStream) -> io::Result<()> {
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(2));
    let (mut one, mut other) = (End::watch(one, &poll)?, End::watch(other, &poll)?);
    let mut buffer = vec![0; BUFFER];
    loop {
        let has_moved = one.pass_to(&mut other, &mut buffer) | other.pass_to(&mut one, &mut buffer);
        if one.is_lost() {
            return other.reset_once_delivered(&mut poll, &mut buffer);
        } else if other.is_lost() {
            return one.reset_once_delivered(&mut poll, &mut buffer);
        } else if one.has_ended && other.has_ended {
            return Ok(());
        } else if !has_moved {
            wait(&mut poll, &mut events)?;
        }
    }
}

impl End {
    fn watch(stream: net::TcpStream, poll: &Poll) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream);
        poll.registry().register(&mut stream, Token(0), INTERESTS)?;
        Ok(Self { stream, backlog: Vec::new(), has_ended: false, failure: None })
    }

    fn is_lost(&self) -> bool {
        self.has_ended && self.failure.is_some()
    }

    /// Takes one step. False if it would block, or has nothing more to do.
    fn pass_to(&mut self, other: &mut Self, buffer: &mut [u8]) -> bool {
        if !other.backlog.is_empty() {
            return other.write_backlog();
        }
        if self.has_ended {
            return false;
        }
        match self.stream.read(buffer) {
            Ok(0) => {
                self.has_ended = true;
                // A broken pipe means that its peer had first closed in good order.
                if matches!(self.failure, None | Some(ErrorKind::BrokenPipe)) {
                    let _ = other.stream.shutdown(Shutdown::Write);
                }
            }
            Ok(length) => other.backlog.extend(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) => (self.has_ended, self.failure) = (true, Some(error.kind())),
        }
        true
    }

    /// If that fails, the bytes are dropped. Their sender may not read before it has written them all.
    fn write_backlog(&mut self) -> bool {
        match self.stream.write(&self.backlog) {
            Ok(length) => drop(self.backlog.drain(..length)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) => {
                self.failure.get_or_insert(error.kind());
                self.backlog.clear();
            }
        }
        true
    }

    fn reset_once_delivered(mut self, poll: &mut Poll, buffer: &mut [u8]) -> io::Result<()> {
        const SURVIVOR: Token = Token(1);
        prepare_reset((&self.stream).into());
        poll.registry().reregister(&mut self.stream, SURVIVOR, INTERESTS)?;
        let is_sent = |it: &Event| it.token() == SURVIVOR && (it.is_writable() || it.is_error());
        let mut events = Events::with_capacity(2);
        while !events.iter().any(is_sent) {
            while let Ok(1..) = self.stream.read(buffer) {}
            wait(poll, &mut events)?;
        }
        Ok(())
    }
}

fn wait(poll: &mut Poll, events: &mut Events) -> io::Result<()> {
    match poll.poll(events, None) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        result => result,
    }
}
