//! Servers for what no engine or registry on this machine can be made to do.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::Registry;

/// An engine that tells its API versions, and by default refuses everything else.
pub(super) struct Engine {
    pub(super) address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Engine {
    pub(super) fn at(socket: &Path) -> Self {
        std::fs::create_dir_all(socket.parent().unwrap()).unwrap();
        let listener = UnixListener::bind(socket).unwrap();
        let address = format!("unix://{}", socket.display());
        Self::serve(address, ["1.24", "1.41"], refuse, move || listener.accept().unwrap().0)
    }

    pub(super) fn speaking(versions: [&'static str; 2]) -> Self {
        Self::answering(versions, refuse)
    }

    /// `answer` gives the status and the body for a path.
    pub(super) fn answering(
        versions: [&'static str; 2],
        answer: impl Fn(&str) -> (u16, Value) + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("tcp://{}", listener.local_addr().unwrap());
        Self::serve(address, versions, answer, move || listener.accept().unwrap().0)
    }

    /// The head of the last request.
    pub(super) fn last_request(&self) -> String {
        self.heads.lock().unwrap().last().cloned().unwrap_or_default()
    }

    fn serve<S: Read + Write>(
        address: String,
        [oldest, newest]: [&'static str; 2],
        answer: impl Fn(&str) -> (u16, Value) + Send + 'static,
        accept: impl Fn() -> S + Send + 'static,
    ) -> Self {
        let engine = Self { address, heads: Arc::default() };
        let heads = Arc::clone(&engine.heads);
        thread::spawn(move || {
            loop {
                let mut client = accept();
                let head = head(&mut client);
                let (status, body) = match head.split(' ').nth(1) {
                    Some("/_ping") => (200, json!("OK")),
                    Some("/version") => {
                        (200, json!({ "MinAPIVersion": oldest, "ApiVersion": newest }))
                    }
                    path => answer(path.unwrap_or_default()),
                };
                heads.lock().unwrap().push(head);
                let _ = write!(client, "HTTP/1.1 {status} \r\napi-version: {newest}\r\n\r\n{body}");
            }
        });
        engine
    }
}

fn refuse(_path: &str) -> (u16, Value) {
    (400, json!({ "message": "refused" }))
}

/// Empty if the client does not speak plain HTTP.
fn head(client: impl Read) -> String {
    let mut reader = BufReader::new(client);
    if !reader.fill_buf().is_ok_and(|start| start.first().is_some_and(u8::is_ascii_uppercase)) {
        return String::new();
    }
    let lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    lines.map(|line| line + "\r\n").collect()
}

pub(super) enum Fault {
    Throttle,
    Cut,
}

/// Stands before a registry, does what `fault` says to each request, and gives its own address.
pub(super) fn unreliable(
    registry: &Registry,
    fault: impl Fn(&str) -> Option<Fault> + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, upstream) = (listener.local_addr().unwrap(), registry.address().to_owned());
    let relay = move |mut client: TcpStream| {
        let head = head(&client);
        let limit = match fault(&head) {
            _ if head.is_empty() => return write!(client, "HTTP/1.0 400 Bad Request\r\n\r\n"),
            Some(Fault::Throttle) => {
                return write!(client, "HTTP/1.0 429 Too Many Requests\r\n\r\n");
            }
            Some(Fault::Cut) => 100_000,
            None => u64::MAX,
        };
        let mut server = TcpStream::connect(&upstream)?;
        write!(server, "{}\r\n", head.replacen("HTTP/1.1", "HTTP/1.0", 1))?;
        io::copy(&mut server.take(limit), &mut client).map(drop)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(relay(client))));
    address.to_string()
}
