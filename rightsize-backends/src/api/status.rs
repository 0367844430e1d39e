//! What a driver reports, as plain data.

use std::fs::File;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::Platform;

/// Where a container is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// It has never started.
    Created,
    /// Its workload runs.
    Running,
    /// Its processes are frozen.
    Paused,
    /// Its workload has ended, by itself or by a halt.
    Exited(Exit),
}

/// How a workload ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// Its exit code, or 128 plus the signal that killed it.
    pub code: i32,
    /// Whether it was killed for exceeding its memory limit.
    pub out_of_memory: bool,
}

/// A TCP port as seen from inside its container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Socket {
    /// A server listens, and the published port reaches it.
    Listening,
    /// A server listens on the guest's loopback alone, which the published port does not reach.
    LoopbackOnly,
    /// Nothing listens.
    Closed,
    /// The driver cannot tell, so the published port is probed instead.
    Unknown,
}

impl Socket {
    /// Looks `port` up in the text of Linux's `/proc/PID/net/tcp` and `tcp6`.
    pub fn in_table(table: &str, port: u16) -> Self {
        const LISTEN: &str = "0A";
        let port = format!(":{port:04X}");
        let mut addresses = table
            .lines()
            .filter_map(|line| {
                let mut fields = line.split_ascii_whitespace();
                let (local, state) = (fields.nth(1)?, fields.nth(1)?);
                local.strip_suffix(&port).filter(|_| state == LISTEN)
            })
            .peekable();
        if addresses.peek().is_none() {
            Self::Closed
        } else if addresses.all(is_loopback) {
            Self::LoopbackOnly
        } else {
            Self::Listening
        }
    }
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn is_loopback(address: &str) -> bool {
    let words: Vec<[u8; 4]> = (0..address.len() / 8)
        .filter_map(|index| u32::from_str_radix(address.get(index * 8..index * 8 + 8)?, 16).ok())
        .map(u32::to_ne_bytes)
        .collect();
    match words[..] {
        [v4] | [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0xff, 0xff], v4] => {
            Ipv4Addr::from(v4).is_loopback()
        }
        [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]] => true,
        _ => false,
    }
}

/// The names of what was created from a place that is gone, along with its ledger and its keeper.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Orphans {
    /// They are removed first.
    pub containers: Vec<String>,
    /// Those that only such containers can be on.
    pub networks: Vec<String>,
    /// Those that only such containers can have mounted.
    pub volumes: Vec<String>,
    /// The references of unnamed ones.
    pub checkpoints: Vec<String>,
}

/// How a container's files differ from its image's.
#[derive(Debug)]
#[non_exhaustive]
pub struct Changes {
    /// What is new or changed, with its owners, for [`copy_in`](crate::Backend::copy_in). It may
    /// hold more, such as the whole of a volume or the start-time copies.
    pub archive: File,
    /// The paths of the image that are gone. Those in a volume that is packed whole may be left out.
    pub deleted: Vec<String>,
}

impl Changes {
    /// Takes the fields of the same names.
    pub fn new(archive: File, deleted: Vec<String>) -> Self {
        Self { archive, deleted }
    }
}

/// What rightsize needs to know of an image.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImageInfo {
    /// A digest that changes whenever the image's content does.
    pub id: String,
    /// The `Test` of its `HEALTHCHECK` as the image's configuration has it, or empty.
    pub healthcheck: Vec<String>,
    /// What it is for. A backend that only ever has images for its own platform need not say.
    pub platform: Option<Platform>,
    /// Its variables, each as `NAME=value`. Empty if the backend cannot tell.
    pub env: Vec<String>,
    /// Its `CMD`. Empty if the backend cannot tell.
    pub command: Vec<String>,
    /// Those of its `EXPOSE`, each as `80/tcp`. Empty if the backend cannot tell.
    pub ports: Vec<String>,
}

/// How far a pull has come, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct PullProgress {
    /// Downloaded so far.
    pub done: u64,
    /// To download in all, as far as is known.
    pub total: u64,
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn reads_the_kernels_socket_tables() {
        let table = "\
  sl  local_address rem_address   st tx_queue rx_queue
   0: 00000000:0050 00000000:0000 0A 00000000:00000000
   1: 0100007F:0051 00000000:0000 0A 00000000:00000000
   2: 020011AC:0052 010011AC:D2F0 01 00000000:00000000
   3: 0100007F:0054 00000000:0000 0A 00000000:00000000
   0: 00000000000000000000000001000000:0053 00000000000000000000000000000000:0000 0A 0
   1: 00000000000000000000000000000000:0054 00000000000000000000000000000000:0000 0A 0
   2: 0000000000000000FFFF00000100007F:0055 00000000000000000000000000000000:0000 0A 0";
        let found = [80, 81, 82, 83, 84, 85, 86].map(|port| Socket::in_table(table, port));
        use Socket::{Closed, Listening, LoopbackOnly};
        assert_eq!(
            found,
            [Listening, LoopbackOnly, Closed, LoopbackOnly, Listening, LoopbackOnly, Closed]
        );
    }
}
