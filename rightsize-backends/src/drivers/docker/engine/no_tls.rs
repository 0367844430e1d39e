//! TLS on the processors that our provider does not run on.

use std::io;
use std::path::Path;

use tokio::net::TcpStream;

use crate::{Result, host};

#[derive(Clone)]
pub(super) enum Tls {}

impl Tls {
    pub(super) fn load(_directory: &Path) -> Result<Self> {
        Err(host::tls::check_processor().expect_err("no processor here has TLS"))
    }

    pub(super) async fn secure(&self, _host: &str, _stream: TcpStream) -> io::Result<TcpStream> {
        match *self {}
    }
}
