//! One `GET`, of which only the status matters.

use std::io;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::{Verdict, port};
use crate::host::scale_timeout;
use crate::{Container, Error, Result};

pub(super) const OK: u16 = 200;

/// A server that is still starting may accept a request and never answer it.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);
const STATUS_LINE_LIMIT: u64 = 8 << 10;

/// What cannot stand in a request line. `%` and `?` keep their meaning.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

pub(super) fn check(path: &str, status: Option<u16>) -> Result<()> {
    if !path.starts_with('/') {
        let problem = format!("`{}` is not the path of a URL", path.escape_debug());
        return Err(Error::invalid(
            problem,
            "start it with `/`, and leave out the scheme and host",
        ));
    }
    match status {
        None | Some(100..=999) => Ok(()),
        Some(status) => {
            Err(Error::invalid(format!("{status} is no HTTP status"), "give three digits"))
        }
    }
}

pub(super) async fn probe(
    container: &Container,
    port: u16,
    path: &str,
    expected: Option<u16>,
) -> Verdict {
    match timeout(scale_timeout(ANSWER_LIMIT), status(container, port, path)).await {
        Ok(Ok(status)) if status == expected.unwrap_or(OK) => Ok(()),
        Ok(Ok(status)) => Err(format!("it answers {status}")),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("it accepts the request and does not answer".to_owned()),
    }
}

async fn status(container: &Container, port: u16, path: &str) -> io::Result<u16> {
    let mut stream = port::connect(container, port).await?;
    let (path, host) = (utf8_percent_encode(path, ESCAPED), stream.peer_addr()?);
    let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    let mut line = Vec::new();
    if BufReader::new(stream.take(STATUS_LINE_LIMIT)).read_until(b'\n', &mut line).await? == 0 {
        return Err(io::Error::other("connections are closed without an answer"));
    }
    let mut response = httparse::Response::new(&mut []);
    let status = response.parse(&line).ok().and(response.code);
    status.ok_or_else(|| io::Error::other("the answer is not HTTP"))
}
