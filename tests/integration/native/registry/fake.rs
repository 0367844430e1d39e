//! A server for what `docker-registry` cannot be made to do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use crate::native::images::{TestImage, digest};

/// Answers each request's head with the bytes of a response, and gives its address.
pub(super) fn serve(respond: impl Fn(&str, &str) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let own = address.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = client.write_all(&respond(&own, &head.join("\n")));
        }
    });
    address
}

/// `status` may be followed by header lines.
pub(super) fn response(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}", body.len());
    [head.as_bytes(), b"\r\n\r\n", body].concat()
}

/// The blob that a request asks for, or else the manifest.
pub(super) fn content(image: &TestImage, request: &str) -> Vec<u8> {
    let blob = image.blobs().find(|blob| request.contains(&digest(blob)));
    blob.cloned().unwrap_or_else(|| image.manifest())
}
