//! The guest's TCP ports: which of them listen, and connections to one that is not published.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use serde_json::json;

use super::{Agent, Data, Sender};
use crate::Socket;

pub(crate) struct Tunnel(Agent);

impl Agent {
    pub(crate) fn socket(&mut self, port: u16) -> io::Result<Socket> {
        match Socket::in_table(&self.read_to_string("/proc/net/tcp")?, port) {
            Socket::Listening => Ok(Socket::Listening),
            over_ipv4 => match Socket::in_table(&self.read_to_string("/proc/net/tcp6")?, port) {
                Socket::Closed => Ok(over_ipv4),
                over_ipv6 => Ok(over_ipv6),
            },
        }
    }

    pub(crate) fn dial(mut self, port: u16) -> io::Result<Tunnel> {
        self.request("core.tcp.connect", &json!({ "host": "127.0.0.1", "port": port }))?;
        let message = self.receive()?;
        match &*message.kind {
            "core.tcp.connected" => Ok(Tunnel(self)),
            "core.tcp.failed" => Err(ErrorKind::ConnectionRefused.into()),
            _ => Err(message.unexpected()),
        }
    }
}

impl Tunnel {
    /// Carries the client's bytes both ways until the connection has ended.
    pub(crate) fn serve(mut self, client: &TcpStream) -> io::Result<()> {
        let sender = self.0.sender.clone();
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || {
                carry_in(client, &sender).or_else(|_| sender.send("core.tcp.close", &json!({})))
            })?;
            let carried = self.carry_out(client);
            client.shutdown(Shutdown::Both).and(carried)
        })
    }

    fn carry_out(&mut self, mut client: &TcpStream) -> io::Result<()> {
        loop {
            let message = self.0.receive()?;
            match &*message.kind {
                "core.tcp.data" => client.write_all(message.data()?)?,
                "core.tcp.eof" => client.shutdown(Shutdown::Write)?,
                _ => return Ok(()),
            }
        }
    }
}

fn carry_in(mut client: &TcpStream, sender: &Sender) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let read @ 1.. = client.read(&mut buffer)? {
        sender.send("core.tcp.data", &Data { data: &buffer[..read] })?;
    }
    sender.send("core.tcp.eof", &json!({}))
}
