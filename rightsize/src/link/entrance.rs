//! The port at which a link listens.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};

use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Registry, Token};
use socket2::{Domain, SockRef, Socket, Type};

/// Room for a pool that connects all at once, or while the link is held.
const BACKLOG: i32 = 4096;

pub(super) struct Entrance {
    listener: TcpListener,
    pub(super) port: u16,
}

impl Entrance {
    pub(super) fn open(registry: &Registry, token: Token) -> io::Result<Self> {
        let (socket, port) = loop {
            // Linux takes a port that it has chosen away from a socket that stops listening. So the
            // port is chosen first, and then asked for by its number.
            let port = bind(0)?.local_addr()?.as_socket().map_or(0, |address| address.port());
            match bind(port).and_then(|socket| socket.listen(BACKLOG).map(|()| socket)) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                socket => break (socket?, port),
            }
        };
        socket.set_nonblocking(true)?;
        let mut listener = TcpListener::from_std(socket.into());
        registry.register(&mut listener, token, Interest::READABLE)?;
        Ok(Self { listener, port })
    }

    /// `None` if no client is waiting.
    pub(super) fn accept(&self) -> io::Result<Option<TcpStream>> {
        match self.listener.accept() {
            Ok((client, _)) => Ok(Some(client)),
            // The second is what a socket says that has stopped listening.
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::InvalidInput) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Stops listening but keeps the port. Only Linux can, so elsewhere clients are still accepted.
    pub(super) fn refuse(&self) {
        let _ = SockRef::from(&self.listener).shutdown(Shutdown::Read);
    }

    pub(super) fn listen_again(&self) -> io::Result<()> {
        SockRef::from(&self.listener).listen(BACKLOG)
    }
}

/// A process that another thread is starting holds a copy of the socket for a moment.
impl Drop for Entrance {
    fn drop(&mut self) {
        self.refuse();
    }
}

fn bind(port: u16) -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    // Or else its closed connections would keep it from listening again. On Windows the option
    // would let others take the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into())?;
    Ok(socket)
}

/// A connection takes two descriptors here and one in its client, and a process usually starts with
/// room for 1,024, or for 256 on macOS.
#[cfg(unix)]
pub(super) fn make_room_for_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ROOM: u64 = 65_536;
    /// The most that macOS grants where it states no maximum.
    const OPEN_MAX: u64 = 10_240;

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_MAX).min(ROOM);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

#[cfg(not(unix))]
pub(super) fn make_room_for_connections() {}
