//! Calls to the agent that msb runs in each guest, by generation 10 of `microsandbox-protocol`.
//!
//! `msb exec`, `cp` and `logs` are clients of the same socket. But they boot a machine that has
//! stopped, drop owners, rewrite links, mangle split characters and keep only the latest output.
//!
//! A connection serves one request at a time, and all of it blocks. The guest is not trusted.

mod files;
mod process;
mod tunnel;

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize, Serializer};

pub(super) use self::files::{Attributes, Entry, Kind};
use self::process::Limits;
pub(super) use self::process::{Command, Ending, Process, Signaller};
pub(super) use self::tunnel::Tunnel;
use crate::{Failure, FailureKind, Result};

const GENERATION: u8 = 10;
const LARGEST_FRAME: usize = 4 << 20;
/// A frame's request id and flags, which follow its length.
const HEADER: usize = 5;
const OPENS_A_REQUEST: u8 = 0b10;

pub(super) struct Agent {
    reader: BufReader<UnixStream>,
    sender: Sender,
    limits: Limits,
}

/// Sends more messages for a request, from any thread.
#[derive(Clone)]
struct Sender {
    socket: Arc<Mutex<UnixStream>>,
    request: u32,
}

struct Message {
    /// Such as `core.exec.stdout`.
    kind: String,
    payload: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    v: u8,
    t: &'a str,
    #[serde(serialize_with = "as_bytes")]
    p: &'a [u8],
}

#[derive(Serialize, Deserialize)]
struct Data<'a> {
    #[serde(serialize_with = "as_bytes")]
    data: &'a [u8],
}

impl Agent {
    pub(super) fn connect(socket: &Path) -> Result<Self> {
        UnixStream::connect(socket).and_then(Self::greet).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => not_running(),
            _ => Failure::other(format!("cannot reach the microVM's agent: {error}")),
        })
    }

    fn greet(socket: UnixStream) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Ready {
            exec_limits: Limits,
        }
        let mut reader = BufReader::with_capacity(1 << 18, socket.try_clone()?);
        let (first_request, _last) = (read_u32(&mut reader)?, read_u32(&mut reader)?);
        let Ready { exec_limits: limits } = receive(&mut reader)?.parse()?;
        let sender = Sender { socket: Arc::new(Mutex::new(socket)), request: first_request };
        Ok(Self { reader, sender, limits })
    }

    fn request(&mut self, kind: &str, payload: &impl Serialize) -> io::Result<()> {
        self.sender.request += 1;
        self.sender.send_flagged(kind, payload, OPENS_A_REQUEST)
    }

    fn receive(&mut self) -> io::Result<Message> {
        receive(&mut self.reader)
    }
}

impl Sender {
    fn send(&self, kind: &str, payload: &impl Serialize) -> io::Result<()> {
        self.send_flagged(kind, payload, 0)
    }

    fn send_flagged(&self, kind: &str, payload: &impl Serialize, flags: u8) -> io::Result<()> {
        let payload = encode(Vec::new(), payload)?;
        let header = [&[0; 4][..], &self.request.to_be_bytes(), &[flags]].concat();
        let mut frame = encode(header, &Envelope { v: GENERATION, t: kind, p: &payload })?;
        let length = frame.len() - 4;
        if length > LARGEST_FRAME {
            return Err(io::Error::other("the request is larger than 4 MiB"));
        }
        frame[..4].copy_from_slice(&(length as u32).to_be_bytes());
        self.socket.lock().unwrap_or_else(PoisonError::into_inner).write_all(&frame)
    }
}

impl Message {
    fn parse<'a, T: Deserialize<'a>>(&'a self) -> io::Result<T> {
        decode(&self.payload)
    }

    fn data(&self) -> io::Result<&[u8]> {
        self.parse().map(|Data { data }| data)
    }

    /// The error for a message that the request has no place for, such as `core.error`.
    fn unexpected(&self) -> io::Error {
        #[derive(Deserialize)]
        struct Complaint {
            message: String,
        }
        let said = self.parse().map_or(self.kind.clone(), |Complaint { message }| message);
        io::Error::other(format!("the microVM's agent answered `{said}`"))
    }
}

pub(super) fn not_running() -> Failure {
    Failure::new(FailureKind::NotRunning, "the container is not running")
}

fn receive(reader: &mut impl Read) -> io::Result<Message> {
    let length = read_u32(reader)? as usize;
    if !(HEADER..=LARGEST_FRAME).contains(&length) {
        return Err(io::Error::new(ErrorKind::InvalidData, format!("a frame of {length} bytes")));
    }
    let mut frame = vec![0; length];
    reader.read_exact(&mut frame)?;
    let envelope: Envelope = decode(&frame[HEADER..])?;
    Ok(Message { kind: envelope.t.to_owned(), payload: envelope.p.to_vec() })
}

fn read_u32(reader: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    reader.read_exact(&mut bytes).map(|()| u32::from_be_bytes(bytes))
}

fn encode(onto: Vec<u8>, value: &impl Serialize) -> io::Result<Vec<u8>> {
    cbor4ii::serde::to_vec(onto, value).map_err(io::Error::other)
}

fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    cbor4ii::serde::from_slice(bytes).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

fn as_bytes<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame_of(data: &[u8]) -> Vec<u8> {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        let sender = Sender { socket: Arc::new(Mutex::new(ours)), request: 7 };
        sender.send("core.fs.data", &Data { data }).unwrap();
        drop(sender);
        let mut frame = Vec::new();
        theirs.read_to_end(&mut frame).unwrap();
        frame
    }

    #[test]
    fn a_frame_is_as_the_protocol_lays_it_out() {
        let expected = b"\0\0\0\x24\0\0\0\x07\0\xa3av\x0aatlcore.fs.dataap\x48\xa1ddata\x41\xff";
        let mut expected = expected.to_vec();
        expected[3] = expected.len() as u8 - 4;
        assert_eq!(frame_of(b"\xff"), expected);
        assert_eq!(receive(&mut &expected[..]).unwrap().data().unwrap(), b"\xff");
    }

    #[test]
    fn a_damaged_frame_is_an_error_or_no_larger_than_it_was() {
        let (frame, mut random) = (frame_of(b"some bytes"), fastrand::Rng::with_seed(10));
        for _ in 0..20_000 {
            let mut damaged = frame.clone();
            damaged[random.usize(2..frame.len())] = random.u8(..);
            damaged.truncate(random.usize(..2 * frame.len()));
            if let Ok(message) = receive(&mut &damaged[..]) {
                assert!(message.data().map_or(0, <[u8]>::len) < frame.len());
            }
        }
        assert!(receive(&mut &[0xff; 16][..]).is_err());
    }
}
