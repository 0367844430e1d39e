//! A container's name server. It knows the members of its network, and passes the rest on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddrV4, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with, sockopt};

use super::switch;
use super::worker::Worker;
use crate::HOST_ALIAS;

pub(super) const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 11), 53);

const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_FORWARDED_AT_ONCE: usize = 256;
const LARGEST_MESSAGE: usize = 4096;
const HEADER: usize = 12;
/// The type and class of an IPv4 address.
const A_IN: [u8; 4] = [0, 1, 0, 1];

#[derive(Clone, Copy)]
enum Code {
    Found = 0,
    ServerFailure = 2,
    NoSuchName = 3,
}

pub(super) struct Resolver {
    socket: Arc<UdpSocket>,
    network: Option<PathBuf>,
    forwards: bool,
}

impl Resolver {
    /// For a thread in the guest's namespace.
    pub(super) fn open(network: Option<PathBuf>, forwards: bool) -> io::Result<Self> {
        let socket =
            socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
        // So that a name server in the guest can still bind every other address.
        sockopt::set_socket_reuseaddr(&socket, true)?;
        sockopt::set_socket_reuseport(&socket, true)?;
        bind(&socket, &ADDRESS)?;
        Ok(Self { socket: Arc::new(socket.into()), network, forwards })
    }

    /// For a thread in the machine's namespace.
    pub(super) fn spawn(self) -> io::Result<Worker> {
        Worker::spawn(move |stop| {
            while stop.or_readable(&self.socket)? {
                // A client asks again if it gets no answer.
                let _ = self.answer_one();
            }
            Ok(())
        })
    }

    fn answer_one(&self) -> io::Result<()> {
        let mut buffer = [0; LARGEST_MESSAGE];
        let (length, client) = self.socket.recv_from(&mut buffer)?;
        let query = Query::parse(&buffer[..length]).ok_or(io::ErrorKind::InvalidData)?;
        let member =
            self.network.as_ref().and_then(|network| switch::resolve(network, &query.name));
        let response = match member {
            Some(address) => query.response(Code::Found, Some(address)),
            // A bare name is an alias that nobody holds yet, and no business of the outside.
            None if !self.forwards || !query.name.contains('.') || query.name == HOST_ALIAS => {
                query.response(Code::NoSuchName, None)
            }
            None if Arc::strong_count(&self.socket) > MOST_FORWARDED_AT_ONCE => {
                query.response(Code::ServerFailure, None)
            }
            None => {
                let socket = Arc::clone(&self.socket);
                let forward = move || {
                    let response = ask_upstream(&buffer[..length]);
                    let failure = || query.response(Code::ServerFailure, None);
                    socket.send_to(&response.unwrap_or_else(failure), client)
                };
                return thread::Builder::new().spawn(forward).map(drop);
            }
        };
        self.socket.send_to(&response, client).map(drop)
    }
}

fn ask_upstream(query: &[u8]) -> Option<Vec<u8>> {
    let ask = |server: IpAddr| {
        let any: IpAddr = if server.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind((any, 0))?;
        socket.connect((server, 53))?;
        socket.set_read_timeout(Some(UPSTREAM_TIMEOUT))?;
        socket.send(query)?;
        let mut response = [0; LARGEST_MESSAGE];
        socket.recv(&mut response).map(|length| response[..length].to_vec())
    };
    let settings = fs::read_to_string("/etc/resolv.conf").ok()?;
    let servers = settings.lines().filter_map(|line| {
        line.strip_prefix("nameserver")?.split_whitespace().next()?.parse().ok()
    });
    servers.map(ask).find_map(Result::ok)
}

/// A message of RFC 1035 with one question.
struct Query {
    name: String,
    /// Up to the end of the question.
    bytes: Vec<u8>,
}

impl Query {
    fn parse(message: &[u8]) -> Option<Self> {
        let (header, mut rest) = message.split_first_chunk::<HEADER>()?;
        let is_plain_query = header[2] & 0xf8 == 0 && header[4..6] == [0, 1];
        let mut labels = Vec::new();
        while let [length @ 1..64, after @ ..] = rest {
            let (label, after) = after.split_at_checked(usize::from(*length))?;
            labels.push(String::from_utf8_lossy(label));
            rest = after;
        }
        let end = message.len() - rest.strip_prefix(&[0])?.get(A_IN.len()..)?.len();
        is_plain_query.then(|| Self { name: labels.join("."), bytes: message[..end].to_vec() })
    }

    fn response(&self, code: Code, address: Option<Ipv4Addr>) -> Vec<u8> {
        let address = address.filter(|_| self.bytes.ends_with(&A_IN));
        let mut response = self.bytes.clone();
        // An authoritative response, with recursion available.
        response[2] |= 0x84;
        response[3] = 0x80 | code as u8;
        response[6..HEADER].copy_from_slice(&[0, address.is_some().into(), 0, 0, 0, 0]);
        if let Some(address) = address {
            let (the_name_above, not_to_be_cached) = ([0xc0, HEADER as u8], [0; 4]);
            response.extend([&the_name_above[..], &A_IN, &not_to_be_cached, &[0, 4]].concat());
            response.extend(address.octets());
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\xab\xcd\x01\0\0\x01\0\0\0\0\0\0\x02db\x03Net\0\0\x01\0\x01";

    #[test]
    fn answers_only_questions_for_an_ipv4_address() {
        let query = Query::parse(QUERY).unwrap();
        assert_eq!(query.name, "db.Net");
        let response = query.response(Code::Found, Some(Ipv4Addr::new(10, 1, 2, 3)));
        assert_eq!(response[..8], *b"\xab\xcd\x85\x80\0\x01\0\x01");
        assert!(response.ends_with(&[0, 4, 10, 1, 2, 3]));

        let for_ipv6 = [&QUERY[..QUERY.len() - 4], &[0, 28, 0, 1]].concat();
        let response =
            Query::parse(&for_ipv6).unwrap().response(Code::Found, Some(Ipv4Addr::LOCALHOST));
        assert_eq!((response.len(), response[3], response[7]), (QUERY.len(), 0x80, 0));
    }

    #[test]
    fn a_damaged_query_is_dropped_or_answered_in_kind() {
        let mut random = fastrand::Rng::with_seed(53);
        for _ in 0..20_000 {
            let mut message = QUERY.to_vec();
            message[random.usize(..QUERY.len())] = random.u8(..);
            message.truncate(random.usize(..2 * QUERY.len()));
            let Some(query) = Query::parse(&message) else { continue };
            let response = query.response(Code::NoSuchName, None);
            assert!(message[HEADER..].starts_with(&response[HEADER..]));
        }
    }
}
