//! TLS on the processors that our provider does not run on.

use std::env::consts::ARCH;
use std::io;
use std::path::Path;

use tokio::net::TcpStream;

use crate::{Failure, Result};

#[derive(Clone)]
pub(super) enum Tls {}

impl Tls {
    pub(super) fn load(_directory: &Path) -> Result<Self> {
        Err(Failure::other(format!("TLS needs x86_64 or aarch64, and this is {ARCH}"))
            .with_hint("reach the engine through a socket"))
    }

    pub(super) async fn secure(&self, _host: &str, _stream: TcpStream) -> io::Result<TcpStream> {
        match *self {}
    }
}
