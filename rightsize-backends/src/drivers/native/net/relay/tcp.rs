//! Relayed connections. A small message costs one `read` and one `write`.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddrV4, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use rustix::event::epoll::{self, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, connect, socket_with};

use super::{Poller, Token};
use crate::host::reset::{Grace, prepare_reset};

const EVENTS: EventFlags =
    EventFlags::IN.union(EventFlags::OUT).union(EventFlags::RDHUP).union(EventFlags::ET);
const CLOSING: EventFlags = EventFlags::RDHUP.union(EventFlags::HUP).union(EventFlags::ERR);
/// The reads that one direction gets before the others have their turn.
const TURN: usize = 16;

/// The two ends of connection `n` are numbered `2n` and `2n + 1`.
#[derive(Default)]
pub(super) struct Connections {
    slots: Vec<Option<Connection>>,
    vacant: Vec<usize>,
}

struct Connection {
    ends: [End; 2],
    ending: Ending,
}

/// How a connection's end is passed on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// A reset or a refusal arrives as a close, as it does at Docker's published ports.
    AlwaysClose,
    AsItComes,
    /// One end has been reset. So is the other, once it has all that came before.
    Reset,
}

struct End {
    number: usize,
    stream: TcpStream,
    /// Read from here, and not yet taken by the other end.
    backlog: Vec<u8>,
    /// Events come only on a change, so this remembers that there is more to read.
    is_readable: bool,
    is_closing: bool,
    /// Nothing more will pass from here to the other end.
    is_done: bool,
    grace: Grace,
}

impl Connections {
    pub(super) fn accept(
        &mut self,
        listener: &TcpListener,
        to: SocketAddrV4,
        ending: Ending,
        poller: &Poller,
    ) {
        match listener.accept() {
            // A client that cannot be served sees its connection close.
            Ok((client, _)) => _ = self.open(client, to, ending, poller),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // Out of descriptors, most likely, until a connection closes.
            Err(_) => thread::sleep(Duration::from_millis(1)),
        }
    }

    fn open(
        &mut self,
        client: TcpStream,
        to: SocketAddrV4,
        ending: Ending,
        poller: &Poller,
    ) -> io::Result<()> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let server = socket_with(AddressFamily::INET, SocketType::STREAM, flags, None)?;
        match connect(&server, &to) {
            Ok(()) | Err(Errno::INPROGRESS) => client.set_nonblocking(true)?,
            Err(error) => return Err(error.into()),
        }
        let slot = self.vacant.last().copied().unwrap_or(self.slots.len());
        let ends =
            [End::new(2 * slot, client, poller)?, End::new(2 * slot + 1, server.into(), poller)?];
        let connection = Some(Connection { ends, ending });
        match self.vacant.pop() {
            Some(_) => self.slots[slot] = connection,
            None => self.slots.push(connection),
        }
        Ok(())
    }

    pub(super) fn advance(
        &mut self,
        end: usize,
        events: EventFlags,
        poller: &Poller,
        buffer: &mut [u8],
    ) {
        let Some(Connection { ends: [client, server], ending }) = &mut self.slots[end / 2] else {
            return;
        };
        let (here, there) = if end & 1 == 0 { (client, server) } else { (server, client) };
        here.is_closing |= events.intersects(CLOSING);
        here.is_readable |= here.is_closing || events.contains(EventFlags::IN);
        here.pass_to(there, ending, poller, buffer);
        if !there.backlog.is_empty() {
            there.pass_to(here, ending, poller, buffer);
        }
        let is_over = match ending {
            Ending::Reset => is_due_its_reset([here, there], buffer),
            _ => here.is_done && there.is_done,
        };
        if is_over {
            self.slots[end / 2] = None;
            self.vacant.push(end / 2);
        }
    }

    pub(super) fn are_flushed(&self) -> bool {
        self.slots.iter().flatten().flat_map(|it| &it.ends).all(|end| end.backlog.is_empty())
    }
}

/// For a connection of which one end has been reset. Dropping it is then a reset of the other.
fn is_due_its_reset(mut ends: [&mut End; 2], buffer: &mut [u8]) -> bool {
    for end in &mut ends {
        prepare_reset((&end.stream).into());
        if end.is_done {
            end.discard(buffer);
        }
    }
    ends.iter().any(|end| end.grace.is_over())
        || ends.iter().all(|end| end.is_done && end.has_sent_all())
}

impl End {
    fn new(number: usize, stream: TcpStream, poller: &Poller) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        poller.watch(&stream, Token::TcpEnd(number), EVENTS)?;
        let backlog = Vec::new();
        Ok(Self {
            number,
            stream,
            backlog,
            is_readable: false,
            is_closing: false,
            is_done: false,
            grace: Grace::default(),
        })
    }

    fn pass_to(&mut self, other: &End, ending: &mut Ending, poller: &Poller, buffer: &mut [u8]) {
        if self.is_done {
            return;
        }
        match self.copy_to(&other.stream, poller, buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(true) => {}
            copied => {
                (self.is_done, self.backlog) = (true, Vec::new());
                if copied.is_err() && *ending == Ending::AsItComes {
                    *ending = Ending::Reset;
                    // This sends nothing, and has the other direction end with what has arrived.
                    let _ = other.stream.shutdown(Shutdown::Read);
                } else if *ending != Ending::Reset {
                    let _ = other.stream.shutdown(Shutdown::Write);
                }
            }
        }
    }

    fn discard(&mut self, buffer: &mut [u8]) {
        while !self.grace.is_over() && matches!(self.stream.read(buffer), Ok(1..)) {
            self.grace.note_discarded_write();
        }
    }

    /// Whether all that was written to it has been sent. If not, an event comes when it has.
    fn has_sent_all(&self) -> bool {
        poll(&mut [PollFd::new(&self.stream, PollFlags::OUT)], Some(&Timespec::default())) != Ok(0)
    }

    /// Tells whether there may be more to come.
    fn copy_to(
        &mut self,
        mut to: &TcpStream,
        poller: &Poller,
        buffer: &mut [u8],
    ) -> io::Result<bool> {
        for _ in 0..TURN {
            while !self.backlog.is_empty() {
                self.backlog = self.backlog.split_off(to.write(&self.backlog)?);
            }
            if !self.is_readable {
                return Ok(true);
            }
            let read = self.stream.read(buffer)?;
            if read == 0 {
                return Ok(false);
            }
            self.is_readable = read == buffer.len() || self.is_closing;
            // An error comes again when the backlog is written.
            let written = to.write(&buffer[..read]).unwrap_or(0);
            if written < read {
                self.backlog = buffer[written..read].to_vec();
            }
        }
        // Asks for another event, after the others have had theirs.
        epoll::modify(&poller.0, &self.stream, Token::TcpEnd(self.number).pack(), EVENTS)?;
        Ok(true)
    }
}
