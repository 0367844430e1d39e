//! TLS on the architectures that our provider does not run on.

use std::env::consts::ARCH;
use std::io;

use tokio::net::TcpStream;

use crate::{Failure, Result};

/// Always fails.
pub fn check_processor() -> Result<()> {
    Err(Failure::other(format!("TLS needs x86_64 or aarch64, and this is {ARCH}"))
        .with_hint("do without TLS, as through a socket"))
}

/// Always fails.
pub async fn trusting_anyone(stream: TcpStream, _host: &str) -> io::Result<TcpStream> {
    check_processor().map(|()| stream).map_err(io::Error::other)
}
