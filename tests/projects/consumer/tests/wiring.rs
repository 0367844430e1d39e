mod common;

use std::io::{Read, Write};
use std::net::TcpStream;

#[rightsize::test]
fn the_app_has_this_tests_database(app: &common::App, db: &common::Db) -> anyhow::Result<()> {
    let mut stream = TcpStream::connect((app.host(), app.mapped_port(8080)?))?;
    stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    assert!(response.ends_with(&db.internal_url()?), "{response}");
    Ok(())
}
