//! Joins two TCP connections. A close arrives as a close, and a reset as a reset, each after the
//! bytes that came before it.

use std::io::{self, ErrorKind};
use std::net::Shutdown;

use socket2::SockRef;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::host::reset::{Grace, prepare_reset};

const BUFFER: usize = 16 << 10;

struct End {
    stream: TcpStream,
    /// What is still to be written to it.
    backlog: Vec<u8>,
    /// All that it has sent has been read.
    has_ended: bool,
    /// Of the first read or write that failed. The system tells of a reset only once.
    failure: Option<ErrorKind>,
    grace: Grace,
}

/// Returns once both have closed, or one has been reset.
pub(super) async fn splice(one: TcpStream, other: TcpStream) -> io::Result<()> {
    let (mut one, mut other, mut buffer) = (End::new(one)?, End::new(other)?, vec![0; BUFFER]);
    loop {
        if one.is_lost() || other.grace.is_over() {
            return other.reset_once_delivered(&mut buffer).await;
        }
        if other.is_lost() || one.grace.is_over() {
            return one.reset_once_delivered(&mut buffer).await;
        }
        tokio::select! {
            _ = one.stream.readable(), if one.may_pass_to(&other) => one.pass_to(&mut other, &mut buffer),
            _ = other.stream.readable(), if other.may_pass_to(&one) => other.pass_to(&mut one, &mut buffer),
            _ = one.stream.writable(), if !one.backlog.is_empty() => one.write_backlog(),
            _ = other.stream.writable(), if !other.backlog.is_empty() => other.write_backlog(),
            else => return Ok(()),
        }
        // Waiting for a socket that is ready never gives other tasks their turn.
        tokio::task::coop::consume_budget().await;
    }
}

impl End {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            backlog: Vec::new(),
            has_ended: false,
            failure: None,
            grace: Grace::default(),
        })
    }

    fn is_lost(&self) -> bool {
        self.has_ended && self.failure.is_some()
    }

    fn may_pass_to(&self, other: &Self) -> bool {
        !self.has_ended && other.backlog.is_empty()
    }

    fn pass_to(&mut self, other: &mut Self, buffer: &mut [u8]) {
        match self.stream.try_read(buffer) {
            Ok(0) => {
                self.has_ended = true;
                // A broken pipe means that its peer had first closed in good order.
                if matches!(self.failure, None | Some(ErrorKind::BrokenPipe)) {
                    let _ = SockRef::from(&other.stream).shutdown(Shutdown::Write);
                }
            }
            Ok(_) if other.failure.is_some() => self.grace.note_discarded_write(),
            Ok(length) => other.backlog.extend(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => {
                self.has_ended = true;
                self.failure = Some(error.kind());
            }
        }
    }

    fn write_backlog(&mut self) {
        match self.stream.try_write(&self.backlog) {
            Ok(length) => drop(self.backlog.drain(..length)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => {
                self.failure.get_or_insert(error.kind());
                self.backlog.clear();
            }
        }
    }

    async fn reset_once_delivered(mut self, buffer: &mut [u8]) -> io::Result<()> {
        prepare_reset(SockRef::from(&self.stream));
        // Tokio remembers that it was writable, unless it is registered anew.
        let mut stream = TcpStream::from_std(self.stream.into_std()?)?;
        let (mut reader, writer) = stream.split();
        while !self.grace.is_over() {
            tokio::select! {
                _ = writer.writable() => break,
                Ok(1..) = reader.read(buffer) => self.grace.note_discarded_write(),
            }
        }
        Ok(())
    }
}
