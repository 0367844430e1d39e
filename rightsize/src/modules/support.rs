//! What the modules have in common: the parts of URLs, and the frame of a probe.

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::{Container, ContainerBuilder, Error, Result, Wait, scale_timeout};

/// A server that is still starting may accept a connection and never answer.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

const FORK_PREFIX: &str = "rz_fork_";

/// Enough of a line to know it by.
const LINE_LIMIT: u64 = 200;

/// The `host:port` at which the test reaches a port that the module exposes.
pub(super) fn address(container: &Container, port: u16) -> String {
    container.mapped_addr(port).expect("the module exposes its port")
}

pub(super) async fn connect(address: &str) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Whether the server itself has said no, which the modules' clients report with `io::Error::other`.
pub(super) fn is_refusal(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Other
}

pub(super) fn new_fork_name() -> String {
    format!("{FORK_PREFIX}{}", random_hex())
}

/// The first word of `line` that [`new_fork_name`] may have given.
pub(super) fn fork_name_in(line: &str) -> Option<&str> {
    line[line.find(FORK_PREFIX)?..]
        .split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
        .next()
}

/// It does not come from `fastrand`, which a test may have seeded.
pub(super) fn random_hex() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

/// A container's variables are the truth about its login, however they were set.
pub(super) fn variable<'a>(container: &'a Container, name: &str) -> &'a str {
    container.env(name).unwrap_or_default()
}

/// Sets each of these variables from the file that its twin with `_FILE` names, as the images would.
/// The module must know their values too.
pub(super) fn read_variable_files(
    mut builder: ContainerBuilder,
    names: impl IntoIterator<Item: AsRef<str>>,
) -> Result<ContainerBuilder> {
    for name in names {
        let (name, twin) = (name.as_ref(), format!("{}_FILE", name.as_ref()));
        let Some(path) = builder.env(&twin).filter(|path| !path.is_empty()) else { continue };
        if builder.env(name).is_some_and(|value| !value.is_empty()) {
            return Err(Error::invalid(
                format!("both `{name}` and `{twin}` are set"),
                "remove one",
            ));
        }
        let content = builder.file_content(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let content = content.ok_or_else(|| {
            let problem =
                format!("`{twin}` names `{path}`, where no copy or mount puts UTF-8 text");
            Error::invalid(problem, format!("copy the file in, or set `{name}` in its place"))
        })?;
        let value = content.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        builder = builder.without_env(twin).with_env(name, value);
    }
    Ok(builder)
}

/// Sets a variable that the user has not.
pub(super) fn or_env(builder: ContainerBuilder, name: &str, value: &str) -> ContainerBuilder {
    if builder.env(name).is_some() { builder } else { builder.with_env(name, value) }
}

/// Like [`or_env`], for a password.
pub(super) fn or_password(builder: ContainerBuilder, name: &str, value: &str) -> ContainerBuilder {
    if builder.env(name).is_some() { builder } else { builder.with_default_password(name, value) }
}

/// Text that stays one part of a URL.
pub(super) fn escaped(text: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, ESCAPED)
}

/// Text that stays one word of a shell command, in quotes only if it needs them.
pub(super) fn pasteable(text: &str) -> String {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "%-./:=@_".contains(it));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Gives warm starts to a server that gains nothing from them until it has been seeded.
///
/// With another command than the module's, it may keep its data elsewhere or not save it at all.
pub(super) fn cache_if_seeded(
    builder: ContainerBuilder,
    command: &[&str],
    directory: &str,
) -> ContainerBuilder {
    let has_usual_command = builder.command().unwrap_or_default() == command;
    if has_usual_command && builder.has_keyed_seed() {
        builder.with_warm_start(directory)
    } else {
        builder
    }
}

/// Waits for `conversation` to succeed on a new connection to `port`.
pub(super) fn answering<Fut: Future<Output = io::Result<()>> + 'static>(
    description: &str,
    port: u16,
    conversation: fn(Container, TcpStream) -> Fut,
) -> Wait {
    Wait::for_condition(description, move |container| async move {
        let attempt = async {
            let stream = connect(&address(&container, port)).await?;
            conversation(container, stream).await
        };
        match timeout(scale_timeout(ANSWER_LIMIT), attempt).await {
            Ok(Ok(())) => Ok(true),
            Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err("connections are closed at once".into())
            }
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err("it does not answer".into()),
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
