//! Serves its database's URL, once it has reached both of its servers.

use std::env;
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

fn main() -> Result<(), Box<dyn Error>> {
    let (database, redis) = (env::var("DATABASE_URL")?, env::var("REDIS_URL")?);
    for url in [&database, &redis] {
        let authority = url.split('/').nth(2).ok_or("a URL has no host")?;
        TcpStream::connect(authority.rsplit('@').next().unwrap_or(authority))?;
    }
    for client in TcpListener::bind("0.0.0.0:8080")?.incoming() {
        let mut client = client?;
        BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
        let _ = write!(client, "HTTP/1.0 200 OK\r\n\r\n{database}");
    }
    Ok(())
}
