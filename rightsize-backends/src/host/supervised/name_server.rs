//! Answers for a container's name server, which knows its network's members and passes the rest on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, OPCODE, Packet, PacketFlag, RCODE, ResourceRecord, TYPE};

use crate::HOST_ALIAS;

const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_FORWARDED_AT_ONCE: usize = 256;
const LARGEST_MESSAGE: usize = 4096;

/// Takes the next query from the socket. `upstream` gives the servers to ask about the outside.
pub(crate) fn answer_one(
    socket: &Arc<UdpSocket>,
    member: impl FnOnce(&str) -> Option<Ipv4Addr>,
    upstream: Option<impl FnOnce() -> Vec<SocketAddr> + Send + 'static>,
) -> io::Result<()> {
    let mut buffer = [0; LARGEST_MESSAGE];
    let (length, client) = socket.recv_from(&mut buffer)?;
    let query = parse(&buffer[..length]).ok_or(io::ErrorKind::InvalidData)?;
    let name = query.questions[0].qname.to_string().to_ascii_lowercase();
    // A bare name is an alias that nobody holds yet, and no business of the outside.
    let upstream = upstream.filter(|_| name.contains('.') && name != HOST_ALIAS);
    let response = match (member(&name), upstream) {
        (Some(address), _) => response(query, RCODE::NoError, Some(address))?,
        (None, None) => response(query, RCODE::NameError, None)?,
        (None, Some(_)) if Arc::strong_count(socket) > MOST_FORWARDED_AT_ONCE => {
            response(query, RCODE::ServerFailure, None)?
        }
        (None, Some(servers)) => {
            let failure = response(query, RCODE::ServerFailure, None)?;
            let socket = Arc::clone(socket);
            let forward = move || {
                let mut responses = servers().into_iter().map(|it| ask(it, &buffer[..length]));
                socket.send_to(&responses.find_map(Result::ok).unwrap_or(failure), client)
            };
            return thread::Builder::new().spawn(forward).map(drop);
        }
    };
    socket.send_to(&response, client).map(drop)
}

/// The name servers that this machine uses now.
pub(crate) fn of_this_machine() -> Vec<SocketAddr> {
    let settings = fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let server = |line: &str| {
        let address = line.strip_prefix("nameserver")?.split_whitespace().next()?;
        Some(SocketAddr::new(address.parse().ok()?, 53))
    };
    settings.lines().filter_map(server).collect()
}

/// A socket that exchanges datagrams with `peer` alone.
pub(crate) fn connect_udp(peer: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(peer).map(|()| socket)
}

fn ask(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let socket = connect_udp(server)?;
    socket.set_read_timeout(Some(crate::host::scale_timeout(UPSTREAM_TIMEOUT)))?;
    socket.send(query)?;
    let mut response = [0; LARGEST_MESSAGE];
    socket.recv(&mut response).map(|length| response[..length].to_vec())
}

/// A plain query with one question.
fn parse(message: &[u8]) -> Option<Packet<'_>> {
    Packet::parse(message).ok().filter(|packet| {
        !packet.has_flags(PacketFlag::RESPONSE)
            && packet.opcode() == OPCODE::StandardQuery
            && packet.questions.len() == 1
    })
}

fn response(query: Packet<'_>, code: RCODE, address: Option<Ipv4Addr>) -> io::Result<Vec<u8>> {
    const NOT_TO_BE_CACHED: u32 = 0;
    let mut response = Packet::new_reply(query.id());
    response.set_flags(PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_AVAILABLE);
    if query.has_flags(PacketFlag::RECURSION_DESIRED) {
        response.set_flags(PacketFlag::RECURSION_DESIRED);
    }
    *response.rcode_mut() = code;
    let question = &query.questions[0];
    if let Some(address) = address.filter(|_| question.qtype == TYPE::A.into()) {
        let (name, data) = (question.qname.clone(), RData::A(address.into()));
        response.answers.push(ResourceRecord::new(name, CLASS::IN, NOT_TO_BE_CACHED, data));
    }
    response.questions = query.questions;
    response.build_bytes_vec_compressed().map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\xab\xcd\x01\0\0\x01\0\0\0\0\0\0\x02db\x03Net\0\0\x01\0\x01";
    const BARE: &[u8] = b"\xab\xcd\x01\0\0\x01\0\0\0\0\0\0\x02db\0\0\x01\0\x01";

    fn socket() -> UdpSocket {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        socket
    }

    fn exchange(query: &[u8], member: Option<&str>, upstream: Vec<SocketAddr>) -> Vec<u8> {
        let (server, client) = (Arc::new(socket()), socket());
        client.send_to(query, server.local_addr().unwrap()).unwrap();
        let member = |name: &str| (Some(name) == member).then_some(Ipv4Addr::new(10, 1, 2, 3));
        answer_one(&server, member, Some(move || upstream)).unwrap();
        let mut response = [0; LARGEST_MESSAGE];
        let length = client.recv(&mut response).unwrap();
        response[..length].to_vec()
    }

    #[test]
    fn answers_only_questions_for_an_ipv4_address() {
        let response = exchange(QUERY, Some("db.net"), Vec::new());
        assert_eq!(response[..8], *b"\xab\xcd\x85\x80\0\x01\0\x01");
        assert!(response.ends_with(&[0, 0, 0, 0, 0, 4, 10, 1, 2, 3]));

        let for_ipv6 = [&QUERY[..QUERY.len() - 4], &[0, 28, 0, 1]].concat();
        let response = exchange(&for_ipv6, Some("db.net"), Vec::new());
        assert_eq!((response.len(), response[3], response[7]), (QUERY.len(), 0x80, 0));
    }

    #[test]
    fn passes_on_other_names_unless_they_are_bare() {
        let upstream = socket();
        let servers = vec![upstream.local_addr().unwrap()];
        assert_eq!(exchange(BARE, None, servers.clone())[3] & 0xf, RCODE::NameError as u8);
        assert_eq!(exchange(QUERY, None, Vec::new())[3] & 0xf, RCODE::ServerFailure as u8);

        let asking = thread::spawn(move || exchange(QUERY, None, servers));
        let mut heard = [0; LARGEST_MESSAGE];
        let (length, forwarder) = upstream.recv_from(&mut heard).unwrap();
        assert_eq!(&heard[..length], QUERY);
        upstream.send_to(b"its own words", forwarder).unwrap();
        assert_eq!(asking.join().unwrap(), b"its own words");
    }

    #[test]
    fn a_damaged_query_is_dropped_or_answered_in_kind() {
        let mut random = fastrand::Rng::with_seed(53);
        for _ in 0..20_000 {
            let mut message = QUERY.to_vec();
            message[random.usize(..QUERY.len())] = random.u8(..);
            message.truncate(random.usize(..2 * QUERY.len()));
            let Some(query) = parse(&message) else { continue };
            let name = query.questions[0].qname.clone();
            let response = response(query, RCODE::NameError, None).unwrap();
            assert_eq!(Packet::parse(&response).unwrap().questions[0].qname, name);
        }
    }
}
