//! One of a connection's two sockets, and what is known of its state.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use mio::event::Event;
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use socket2::SockRef;

const INTERESTS: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// A peer that is due a reset may write before it reads the bytes that come first. One that goes on
/// writing for longer than this gets the reset without them.
const GRACE: Duration = Duration::from_secs(1);

/// Events come only when something changes, so it remembers what they said.
pub(super) struct Socket {
    stream: TcpStream,
    pub(super) is_readable: bool,
    pub(super) is_writable: bool,
    /// Its end is there to be read, behind any data.
    is_closing: bool,
    /// Of the first read or write that failed.
    failure: Option<ErrorKind>,
    discards_since: Option<Instant>,
    pub(super) is_past_grace: bool,
}

pub(super) enum Received {
    Bytes(usize),
    Nothing,
    End,
}

impl Socket {
    pub(super) fn watch(
        mut stream: TcpStream,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        // Until it is closed in good order, dropping it is a reset.
        let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
        let _ = stream.set_nodelay(true);
        registry.register(&mut stream, token, INTERESTS)?;
        Ok(Self {
            stream,
            is_readable: false,
            is_writable: false,
            is_closing: false,
            failure: None,
            discards_since: None,
            is_past_grace: false,
        })
    }

    pub(super) fn notice(&mut self, event: &Event) {
        self.is_closing |= event.is_read_closed() || event.is_error();
        self.is_readable |= event.is_readable() || self.is_closing;
        self.is_writable |= event.is_writable() || event.is_write_closed() || event.is_error();
    }

    /// For one that has begun to connect. False while that goes on.
    pub(super) fn has_connected(&mut self) -> io::Result<bool> {
        match self.stream.take_error()? {
            None => Ok(self.stream.peer_addr().is_ok()),
            // Its peer has accepted it, and is gone already.
            Some(error)
                if matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) =>
            {
                self.fail(&error);
                Ok(true)
            }
            Some(error) => Err(error),
        }
    }

    /// What its peer sent before is still there to be read.
    fn fail(&mut self, error: &io::Error) {
        self.failure.get_or_insert(error.kind());
        self.is_readable = true;
        self.is_closing = true;
    }

    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Received {
        match self.stream.read(buffer) {
            Ok(0) => Received::End,
            Ok(length) => {
                // A short read has taken all there is, which saves asking again. Windows reports
                // nothing more unless it is asked.
                self.is_readable = length == buffer.len() || self.is_closing || cfg!(windows);
                Received::Bytes(length)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.is_readable = false;
                Received::Nothing
            }
            Err(error) => {
                self.fail(&error);
                Received::End
            }
        }
    }

    /// Reads bytes that have nowhere to go. False if there are none.
    pub(super) fn discard(&mut self, buffer: &mut [u8]) -> bool {
        let has_read = self.is_readable && matches!(self.read(buffer), Received::Bytes(_));
        if has_read {
            self.is_past_grace =
                self.discards_since.get_or_insert_with(Instant::now).elapsed() > GRACE;
        }
        has_read
    }

    /// Gives how many of the bytes it has taken.
    pub(super) fn write(&mut self, bytes: &[u8]) -> usize {
        self.stream.write(bytes).unwrap_or_else(|error| {
            self.is_writable = false;
            if error.kind() != ErrorKind::WouldBlock {
                self.fail(&error);
            }
            0
        })
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// A broken pipe means that its peer had first closed in good order.
    pub(super) fn was_reset(&self) -> bool {
        self.failure.is_some_and(|kind| kind != ErrorKind::BrokenPipe)
    }

    pub(super) fn half_close(&self) {
        let _ = self.stream.shutdown(Shutdown::Write);
    }

    /// The system goes on sending what is left.
    pub(super) fn close(self) {
        let _ = SockRef::from(&self.stream).set_linger(None);
    }

    /// A reset discards what is unsent. After this, it is writable only once nothing is.
    pub(super) fn report_when_all_is_sent(&mut self, registry: &Registry, token: Token) {
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(&self.stream).set_tcp_notsent_lowat(1);
        self.is_writable = registry.reregister(&mut self.stream, token, INTERESTS).is_err();
    }
}
