//! One request, and whether its answer is the one that is waited for.

mod response;

use std::io;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rightsize_backends::host::tls;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use self::response::Response;
use super::{Verdict, port};
use crate::host::scale_timeout;
use crate::{Container, Error, Result};

/// A server that is still starting may accept a request and never answer it.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// What cannot stand in a request line. `%` and `?` keep their meaning.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

#[derive(Clone, Serialize)]
pub(super) struct Http {
    path: String,
    pub(super) method: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) is_secure: bool,
    pub(super) status: u16,
    /// What the answer's body must contain.
    pub(super) body: Vec<String>,
}

impl Http {
    pub(super) fn get(path: &str) -> Self {
        let (path, method) = (path.to_owned(), "GET".to_owned());
        Self { path, method, headers: Vec::new(), is_secure: false, status: 200, body: Vec::new() }
    }

    /// A header's value may be a secret, so no message shows it.
    pub(super) fn check(&self) -> Result<()> {
        let is_token = |text: &str| {
            !text.is_empty()
                && text
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&it))
        };
        let bad_header = self.headers.iter().find(|(name, value)| {
            !is_token(name) || value.contains(|it: char| it.is_control() && it != '\t')
        });
        let has_no_body = self.method == "HEAD" || matches!(self.status, 100..200 | 204 | 304);
        let (problem, hint) = if !self.path.starts_with('/') {
            let problem = format!("`{}` is not the path of a URL", self.shown_path());
            (problem, "start it with `/`, and leave out the scheme and host")
        } else if !(100..=999).contains(&self.status) {
            (format!("{} is no HTTP status", self.status), "give three digits")
        } else if !is_token(&self.method) {
            (
                format!("`{}` is no HTTP method", self.method.escape_debug()),
                "give one word, such as `POST`",
            )
        } else if let Some((name, _)) = bad_header {
            let name = name.split([':', ' ']).next().unwrap_or_default().escape_debug();
            (
                format!("the header `{name}` cannot be sent"),
                "give its name and value apart, on one line",
            )
        } else if has_no_body && !self.body.is_empty() {
            (
                format!("an answer of {} to `{}` has no body", self.status, self.method),
                "remove `for_body`",
            )
        } else {
            return if self.is_secure {
                tls::check_processor().map_err(Error::refused)
            } else {
                Ok(())
            };
        };
        Err(Error::invalid(problem, hint))
    }

    pub(super) async fn probe(&self, container: &Container, port: u16) -> Verdict {
        let attempt = async {
            let stream = port::connect(container, port).await?;
            let host = self.header("host").map_or(stream.peer_addr()?.to_string(), str::to_owned);
            if !self.is_secure {
                return self.exchange(stream, &host).await;
            }
            // A server may choose its certificate by the name, and refuse a client that gives none.
            let name = self
                .header("host")
                .and_then(|it| it.split(':').next())
                .filter(|it| !it.starts_with('['));
            let stream = tls::trusting_anyone(stream, name.unwrap_or("localhost")).await;
            self.exchange(stream.map_err(handshake_failure)?, &host).await
        };
        match timeout(scale_timeout(ANSWER_LIMIT), attempt).await {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(_) => Err("it accepts the request and does not answer in full".to_owned()),
        }
    }

    /// Completes "waiting for …".
    pub(super) fn describe(&self, port: Option<u16>) -> String {
        let on_port = port.map(|port| format!(" on port {port}")).unwrap_or_default();
        let over = if self.is_secure { " over TLS" } else { "" };
        let with: String =
            self.body.iter().map(|it| format!(" with `{}`", it.escape_debug())).collect();
        let (method, path) = (self.method.escape_debug(), self.shown_path());
        format!("`{method} {path}`{on_port}{over} to answer {}{with}", self.status)
    }

    /// A query, or the login in what is a whole URL, may be a secret.
    fn shown_path(&self) -> String {
        let (path, query) = self.path.split_once('?').map_or((&*self.path, ""), |it| (it.0, "?…"));
        let path =
            if path.starts_with('/') { path } else { path.rsplit('@').next().unwrap_or(path) };
        format!("{}{query}", path.escape_debug())
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().rfind(|it| it.0.eq_ignore_ascii_case(name)).map(|it| &*it.1)
    }

    async fn exchange(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        host: &str,
    ) -> io::Result<()> {
        stream.write_all(self.request(host).as_bytes()).await?;
        stream.flush().await?;
        let response = Response::read(stream, self.status).await?;
        if response.status != self.status {
            return Err(io::Error::other(format!("it answers {}", response.status)));
        }
        // The body may hold a secret too.
        if !self.body.is_empty() && !response.has_in_body(&self.body).await? {
            return Err(io::Error::other(format!("it answers {}, with another body", self.status)));
        }
        Ok(())
    }

    fn request(&self, host: &str) -> String {
        let expects_length = matches!(&*self.method, "POST" | "PUT" | "PATCH");
        let ours = [("Host", host), ("Connection", "close"), ("Content-Length", "0")];
        let ours = ours.into_iter().take(if expects_length { 3 } else { 2 });
        let users = self.headers.iter().map(|(name, value)| (&**name, &**value));
        let headers = ours.filter(|(name, _)| self.header(name).is_none()).chain(users);
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        format!(
            "{} {} HTTP/1.1\r\n{headers}\r\n",
            self.method,
            utf8_percent_encode(&self.path, ESCAPED)
        )
    }
}

fn handshake_failure(error: io::Error) -> io::Error {
    if error.to_string().contains("InvalidContentType") {
        return io::Error::other("it answers without TLS, so `with_tls` does not apply");
    }
    io::Error::other(format!("TLS fails: {error}"))
}
