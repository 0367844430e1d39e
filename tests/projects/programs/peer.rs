//! A guest that is all of its image: a server that greets and then echoes, or its client.
//!
//! `peer serve WORD` listens on TCP and UDP ports 7000, and on TCP port 7001.
//! `peer dial COUNT ADDRESS...` holds that many connections to each address at once, talks over all
//! of them twice, and prints each address's greeting. It tries nothing twice.
//! `peer datagram ADDRESS` prints the answer to a datagram.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::{env, thread};

fn main() -> io::Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", word] => serve(word),
        ["dial", count, ref addresses @ ..] => dial(count.parse().expect("a number"), addresses),
        ["datagram", address] => datagram(address),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

fn serve(word: &str) -> io::Result<()> {
    let datagrams = UdpSocket::bind("0.0.0.0:7000")?;
    let listeners = [TcpListener::bind("0.0.0.0:7001")?, TcpListener::bind("0.0.0.0:7000")?];
    let echo = |client: TcpStream| {
        (&client).write_all(format!("{word}\n").as_bytes())?;
        io::copy(&mut BufReader::new(&client), &mut &client)
    };
    thread::scope(|scope| {
        for listener in &listeners {
            let clients = || listener.incoming().flatten();
            scope.spawn(move || clients().for_each(|it| drop(scope.spawn(move || echo(it)))));
        }
        loop {
            let (_, sender) = datagrams.recv_from(&mut [0; 64])?;
            datagrams.send_to(word.as_bytes(), sender)?;
        }
    })
}

fn dial(count: usize, addresses: &[&str]) -> io::Result<()> {
    let mut connections = Vec::new();
    for address in addresses {
        let first = TcpStream::connect(address)?;
        let server = first.peer_addr()?;
        let mut greeting = String::new();
        for stream in [Ok(first)].into_iter().chain((1..count).map(|_| TcpStream::connect(server)))
        {
            let mut connection = BufReader::new(stream?);
            greeting = line(&mut connection)?;
            connections.push(connection);
        }
        print!("{greeting}");
    }
    for is_last in [false, true] {
        for (index, connection) in connections.iter_mut().enumerate() {
            connection.get_mut().write_all(format!("{index}\n").as_bytes())?;
            if is_last {
                connection.get_ref().shutdown(Shutdown::Write)?;
            }
        }
        for (index, connection) in connections.iter_mut().enumerate() {
            assert_eq!(line(connection)?, format!("{index}\n"));
        }
    }
    connections
        .into_iter()
        .try_for_each(|it| io::read_to_string(it).map(|rest| assert_eq!(rest, "")))
}

fn datagram(address: &str) -> io::Result<()> {
    let (socket, mut answer) = (UdpSocket::bind("0.0.0.0:0")?, [0; 64]);
    socket.connect(address)?;
    socket.send(b"?")?;
    let length = socket.recv(&mut answer)?;
    io::stdout().write_all(&answer[..length])
}

fn line(connection: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    connection.read_line(&mut line).map(|_| line)
}
