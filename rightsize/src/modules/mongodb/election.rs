//! Making a new server its replica set's primary.

use std::io;

use tokio::net::TcpStream;

use super::wire::{array, find, int, object, run, string};
use super::{PORT, replica_set};
use crate::Container;

/// Succeeds if the server takes writes, and initiates its set if that is what it waits for.
pub(super) async fn ensure_primary(server: Container, mut stream: TcpStream) -> io::Result<()> {
    let hello = run(&mut stream, int("hello", 1)).await?;
    if affirms(&hello, "isWritablePrimary") {
        return Ok(());
    }
    // Only a server that belongs to no set yet says so.
    if affirms(&hello, "isreplicaset") {
        let command = server.command().unwrap_or_default();
        let name = replica_set::name(command)
            .ok_or_else(|| io::Error::other("its command must name its set with `--replSet`"))?;
        // Under its host name, its data would be of no use to another container.
        let member = [int("_id", 0), string("host", &format!("localhost:{PORT}"))];
        let config = [string("_id", name), array("members", &[object("0", &member)])];
        run(&mut stream, object("replSetInitiate", &config)).await?;
    }
    Err(io::Error::other("it is not the primary of its replica set"))
}

fn affirms(answer: &[u8], name: &str) -> bool {
    find(answer, name) == Some(&[1])
}
