//! Making a new server its replica set's primary, in just enough of MongoDB's wire protocol.
//!
//! The image's `mongosh` could do it too, but it is a Node.js program, too slow to poll with.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::PORT;
use crate::Container;

const OP_MSG: u32 = 2013;

/// Our commands have small answers. More means that the peer is not MongoDB.
const MESSAGE_LIMIT: u32 = 1 << 20;

/// Succeeds if the server takes writes, and initiates its set if that is what it waits for.
pub(super) async fn ensure_primary(server: Container, mut stream: TcpStream) -> io::Result<()> {
    let hello = run(&mut stream, int("hello", 1)).await?;
    if affirms(&hello, "isWritablePrimary") {
        return Ok(());
    }
    // Only a server that belongs to no set yet says so.
    if affirms(&hello, "isreplicaset") {
        let command = server.command().unwrap_or_default();
        let name = set_name(command)
            .ok_or_else(|| io::Error::other("its command must name its set with `--replSet`"))?;
        // Under its host name, its data would be of no use to another container.
        let member = [int("_id", 0), string("host", &format!("localhost:{PORT}"))];
        let config = [string("_id", name), array("members", &[object("0", &member)])];
        run(&mut stream, object("replSetInitiate", &config)).await?;
    }
    Err(io::Error::other("it is not the primary of its replica set"))
}

fn set_name(command: &[String]) -> Option<&str> {
    let mut words = command.iter().flat_map(|word| word.splitn(2, '='));
    words.find(|&word| word == "--replSet").and_then(|_| words.next())
}

async fn run(stream: &mut TcpStream, command: Field) -> io::Result<Vec<u8>> {
    let body = document(&[command, string("$db", "admin")]);
    // The length, two ids, the kind and flags. Then comes the one section, of kind 0.
    let header = [21 + body.len() as u32, 0, 0, OP_MSG, 0].map(u32::to_le_bytes);
    stream.write_all(&[header.as_flattened(), &[0], &body].concat()).await?;
    let length = stream.read_u32_le().await?;
    if !(4..=MESSAGE_LIMIT).contains(&length) {
        return Err(io::Error::other("the answer is not MongoDB's"));
    }
    let mut answer = vec![0; length as usize - 4];
    stream.read_exact(&mut answer).await?;
    Ok(answer)
}

/// Whether the answer has this field, with the value `true`.
fn affirms(answer: &[u8], name: &str) -> bool {
    let wanted = field(0x08, name, &[1]);
    answer.windows(wanted.len()).any(|bytes| bytes == wanted)
}

/// An element of a BSON document.
type Field = Vec<u8>;

fn int(name: &str, value: i32) -> Field {
    field(0x10, name, &value.to_le_bytes())
}

fn string(name: &str, value: &str) -> Field {
    let length = (value.len() as u32 + 1).to_le_bytes();
    field(0x02, name, &[&length, value.as_bytes(), &[0]].concat())
}

fn object(name: &str, fields: &[Field]) -> Field {
    field(0x03, name, &document(fields))
}

fn array(name: &str, items: &[Field]) -> Field {
    field(0x04, name, &document(items))
}

fn field(kind: u8, name: &str, value: &[u8]) -> Field {
    [&[kind], name.as_bytes(), &[0], value].concat()
}

fn document(fields: &[Field]) -> Vec<u8> {
    let fields = fields.concat();
    [&(fields.len() as u32 + 5).to_le_bytes(), fields.as_slice(), &[0]].concat()
}
