//! An HTTP service that greets visitors, and asks the counter at `COUNTER_ADDR` how often they
//! came.

use std::env;
use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

fn main() -> Result<(), Box<dyn Error>> {
    let counter = env::var("COUNTER_ADDR").map_err(|_| "`COUNTER_ADDR` is not set")?;
    for client in TcpListener::bind("0.0.0.0:8080")?.incoming() {
        if let Err(error) = serve(client?, &counter) {
            eprintln!("lost a client: {error}");
        }
    }
    Ok(())
}

fn serve(mut client: TcpStream, counter: &str) -> io::Result<()> {
    let head: Vec<String> = (BufReader::new(&client).lines().map_while(Result::ok))
        .take_while(|line| !line.is_empty())
        .collect();
    let Some(path) = head.first().and_then(|request| request.split(' ').nth(1)) else {
        return Ok(());
    };
    let (status, body) = respond(path, counter);
    println!("GET {path}: {status}");
    write!(client, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn respond(path: &str, counter: &str) -> (&'static str, String) {
    match path.strip_prefix("/hello/") {
        Some(name) => match count(name, counter) {
            Ok(visits) => ("200 OK", format!("Hello, {name}! This is visit {visits}.")),
            Err(error) => ("503 Service Unavailable", format!("The counter is away: {error}")),
        },
        None if path == "/health" => ("200 OK", String::new()),
        None => ("404 Not Found", String::new()),
    }
}

fn count(name: &str, counter: &str) -> io::Result<String> {
    let mut counter = TcpStream::connect(counter)?;
    writeln!(counter, "{name}")?;
    BufReader::new(counter).lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}
