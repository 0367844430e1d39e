//! The relay as msb sees it, with servers on loopback in place of the outside.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use super::*;

const CONNECT: u8 = 1;
const ASSOCIATE: u8 = 3;
const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));
/// The address of the first name that is looked up.
const FIRST: Ipv4Addr = Ipv4Addr::from_bits(FIRST_ADDRESS);

/// The relay of a container that has looked the host up, and may call this port of it.
fn relay(host_port: u16, has_outside: bool) -> SocketAddr {
    let (home, host_access) = (Home::find().unwrap(), vec![host_port]);
    let (asked_for, seen_listening) = Default::default();
    let names =
        Names { home, networks: Vec::new(), host_access, has_outside, asked_for, seen_listening };
    assert_eq!((names.address_of("db"), names.address_of(HOST_ALIAS)), (None, Some(FIRST)));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || socks::serve(&listener, &names));
    address
}

fn address(ip: Ipv4Addr, port: u16) -> Vec<u8> {
    [&[1][..], &ip.octets(), &port.to_be_bytes()].concat()
}

/// The connection, the reply's code, and the port that it names.
fn ask(relay: SocketAddr, command: u8, ip: Ipv4Addr, port: u16) -> (TcpStream, u8, u16) {
    let (mut client, mut reply) = (TcpStream::connect(relay).unwrap(), [0; 12]);
    client.set_read_timeout(PATIENCE).unwrap();
    client.write_all(&[&[5, 1, 0, 5, command, 0][..], &address(ip, port)].concat()).unwrap();
    client.read_exact(&mut reply).unwrap();
    (client, reply[3], u16::from_be_bytes([reply[10], reply[11]]))
}

fn server() -> (TcpListener, u16) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    (server, port)
}

#[test]
fn an_ordinary_connection_is_forwarded_and_closes_in_halves() {
    let (server, port) = server();
    let (mut client, code, _) = ask(relay(1, true), CONNECT, Ipv4Addr::LOCALHOST, port);
    assert_eq!(code, 0);
    client.write_all(b"question").and_then(|()| client.shutdown(Shutdown::Write)).unwrap();
    let (mut served, _) = server.accept().unwrap();
    assert_eq!(io::read_to_string(&served).unwrap(), "question");
    served.write_all(b"answer").unwrap();
    drop(served);
    assert_eq!(io::read_to_string(client).unwrap(), "answer");
}

#[test]
fn an_ordinary_datagram_is_forwarded_and_answered() {
    let (server, client) =
        (UdpSocket::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    [&server, &client].into_iter().try_for_each(|it| it.set_read_timeout(PATIENCE)).unwrap();
    let (_association, _, port) = ask(relay(1, true), ASSOCIATE, Ipv4Addr::UNSPECIFIED, 0);
    let header =
        [vec![0; 3], address(Ipv4Addr::LOCALHOST, server.local_addr().unwrap().port())].concat();
    let mut buffer = [0; 64];
    for word in [b"one", b"two"] {
        let datagram = [&header[..], word].concat();
        client.send_to(&datagram, (Ipv4Addr::LOCALHOST, port)).unwrap();
        let (length, sender) = server.recv_from(&mut buffer).unwrap();
        assert_eq!(&buffer[..length], word);
        server.send_to(word, sender).unwrap();
        let length = client.recv(&mut buffer).unwrap();
        assert_eq!(buffer[..length], datagram);
    }
}

#[test]
fn only_what_was_granted_is_reached() {
    let ((_granted, granted), (_other, other)) = (server(), server());
    let relay = relay(granted, false);
    let code = |ip, port| ask(relay, CONNECT, ip, port).1;
    assert_eq!(code(FIRST, granted), 0);
    assert_eq!(code(FIRST, other), 5, "another port of the host");
    assert_eq!(code(Ipv4Addr::from_bits(FIRST_ADDRESS + 1), granted), 4, "nobody's address");
    assert_eq!(code(Ipv4Addr::LOCALHOST, other), 3, "the outside, with the network disabled");
}
