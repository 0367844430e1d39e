//! What the modules have in common: the parts of URLs, and the frame of a probe.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rightsize_backends::Protocol;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::builder::Blueprint;
use crate::settings::settings;
use crate::{Container, Wait, wait};

/// A server that is still starting may accept a connection and never answer.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// Enough of a line to know it by.
const LINE_LIMIT: u64 = 200;

/// The `host:port` at which the test reaches a port that the module exposes.
pub(super) fn address(container: &Container, port: u16) -> String {
    let port = container.host_port(Protocol::Tcp, port).expect("the module exposes its port");
    match container.host() {
        ipv6 if ipv6.contains(':') => format!("[{ipv6}]:{port}"),
        host => format!("{host}:{port}"),
    }
}

/// A container's variables are the truth about its login, however they were set.
pub(super) fn variable<'a>(container: &'a Container, name: &str) -> &'a str {
    container.instance().spec.env.get(name).map_or("", String::as_str)
}

/// Text that stays one part of a URL.
pub(super) fn escaped(text: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, ESCAPED)
}

/// Gives warm starts to a server that gains nothing from them until it has been seeded.
///
/// With another command than the module's, it may keep its data elsewhere or not save it at all.
pub(super) fn cache_if_seeded(blueprint: &mut Blueprint, command: &[&str], directory: &str) {
    let is_usual = blueprint.command.as_deref().unwrap_or_default() == command;
    if is_usual && blueprint.seeded && blueprint.seed_key.is_some() {
        blueprint.warm_directories.push(directory.to_owned());
    }
}

/// Waits for `conversation` to succeed on a new connection to `port`.
pub(super) fn answering<Fut: Future<Output = io::Result<()>> + Send + 'static>(
    description: &str,
    port: u16,
    conversation: fn(Container, TcpStream) -> Fut,
) -> Wait {
    Wait::for_probe(description, move |container| async move {
        let attempt = async {
            let stream = wait::connect(&container, port).await?;
            conversation(container, stream).await
        };
        match tokio::time::timeout(settings().scaled(ANSWER_LIMIT), attempt).await {
            Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err("connections are closed at once".to_owned())
            }
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(_) => Err("it does not answer".to_owned()),
        }
    })
}

/// Sends `request`, and expects a line that starts with one of `answers`.
pub(super) async fn ask(mut stream: TcpStream, request: &str, answers: &[&str]) -> io::Result<()> {
    stream.write_all(request.as_bytes()).await?;
    let mut line = String::new();
    match BufReader::new(stream.take(LINE_LIMIT)).read_line(&mut line).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ if answers.iter().any(|answer| line.starts_with(answer)) => Ok(()),
        _ => Err(io::Error::other(format!("it answers `{}`", line.trim_end()))),
    }
}
