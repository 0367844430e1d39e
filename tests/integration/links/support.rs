use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use rightsize::Link;

/// Only a fault runs out of this.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// How long a test watches for something that must not happen.
const QUIET: Duration = Duration::from_millis(200);

/// More than the buffers of a connection's four sockets hold, at 4 MiB to send and 32 MiB to receive.
pub(super) const SYSTEM_BUFFERS: usize = 80 << 20;

/// A link, and the server that it leads to.
pub(super) struct Rig {
    pub(super) link: Link,
    pub(super) listener: TcpListener,
}

impl Rig {
    pub(super) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self { link: link_to(&listener.local_addr().unwrap().to_string()), listener }
    }

    /// The client's end and the server's.
    pub(super) fn connect(&self) -> (TcpStream, TcpStream) {
        (dial(&self.link), self.accept())
    }

    pub(super) fn accept(&self) -> TcpStream {
        patient(self.listener.accept().unwrap().0)
    }
}

pub(super) fn link_to(target: &str) -> Link {
    rightsize::block_on(Link::to(target).start()).unwrap()
}

pub(super) fn dial(link: &Link) -> TcpStream {
    patient(TcpStream::connect((link.host(), link.port())).unwrap())
}

fn patient(stream: TcpStream) -> TcpStream {
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub(super) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

#[track_caller]
pub(super) fn assert_passes(bytes: &[u8], mut from: &TcpStream, to: &TcpStream) {
    from.write_all(bytes).unwrap();
    assert_receives(to, bytes);
}

#[track_caller]
pub(super) fn assert_receives(mut stream: &TcpStream, expected: &[u8]) {
    let mut bytes = vec![0; expected.len()];
    stream.read_exact(&mut bytes).unwrap();
    assert!(bytes == expected, "other bytes have arrived");
}

#[track_caller]
pub(super) fn assert_quiet(mut stream: &TcpStream) {
    stream.set_read_timeout(Some(QUIET)).unwrap();
    assert_eq!(stream.read(&mut [0]).map_err(|it| it.kind()), Err(ErrorKind::WouldBlock));
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
}

#[track_caller]
pub(super) fn read_until_closed(mut stream: &TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

#[track_caller]
pub(super) fn read_until_reset(mut stream: &TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    let end = stream.read_to_end(&mut bytes).map_err(|it| it.kind());
    assert_eq!(end, Err(ErrorKind::ConnectionReset));
    bytes
}

/// Writes until the stream takes no more, and gives how much it took.
pub(super) fn fill(mut stream: &TcpStream) -> usize {
    stream.set_write_timeout(Some(QUIET)).unwrap();
    let (chunk, mut total) = (vec![7; 1 << 20], 0);
    while let Ok(written) = stream.write(&chunk) {
        total += written;
        assert!(total < SYSTEM_BUFFERS, "the sender is not held back");
    }
    stream.set_write_timeout(None).unwrap();
    total
}
