//! Answers each line with the number of times that it has seen that line.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("0.0.0.0:7000")?;
    println!("counting on port 7000");
    let mut counts = HashMap::new();
    for client in listener.incoming() {
        if let Err(error) = serve(client?, &mut counts) {
            eprintln!("lost a client: {error}");
        }
    }
    Ok(())
}

fn serve(client: TcpStream, counts: &mut HashMap<String, u64>) -> io::Result<()> {
    for line in BufReader::new(&client).lines() {
        let count = counts.entry(line?).or_default();
        *count += 1;
        writeln!(&client, "{count}")?;
    }
    Ok(())
}
