//! A Redis client at the published port, and through a link. Each job gives its milliseconds.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rightsize::Link;
use rightsize::modules::Redis;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};
use tokio::net::TcpStream;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let server = Redis::builder().start().await?;
    let link = Link::to(server.url()).start().await?;
    let published = server.mapped_port(6379)?;
    let port = |way: &str| if way == "link" { link.port() } else { published };
    for job in io::stdin().lines() {
        let time = match job?.split_once(' ') {
            Some(("trips", way)) => round_trips(port(way), 10_000).await?,
            Some(("crowd", way)) => crowd(port(way), 1_000).await?,
            Some(("latency", milliseconds)) => {
                link.set_latency(Duration::from_millis(milliseconds.parse()?));
                (round_trips(link.port(), 5).await? - round_trips(published, 5).await?) / 5
            }
            Some(("bandwidth", bytes)) => {
                link.set_bandwidth(bytes.parse()?);
                download(link.port(), bytes.parse()?).await?
            }
            _ => bail!("there is no such job"),
        };
        link.heal();
        writeln!(io::stdout(), "{}", time.as_secs_f64() * 1e3)?;
    }
    Ok(())
}

async fn round_trips(port: u16, count: u32) -> Result<Duration> {
    let mut stream = connect(port).await?;
    let began = Instant::now();
    for _ in 0..count {
        ping(&mut stream).await?;
    }
    Ok(began.elapsed())
}

/// Opens them one by one, and then uses each again.
async fn crowd(port: u16, count: u32) -> Result<Duration> {
    let (began, mut streams) = (Instant::now(), Vec::new());
    for _ in 0..count {
        streams.push(connect(port).await?);
    }
    for stream in &mut streams {
        ping(stream).await?;
    }
    Ok(began.elapsed())
}

async fn download(port: u16, bytes: u64) -> Result<Duration> {
    let mut stream = connect(port).await?;
    stream.write_all(format!("SETRANGE {bytes} {bytes} x\r\n").as_bytes()).await?;
    while stream.read_u8().await? != b'\n' {}
    stream.write_all(format!("GET {bytes}\r\n").as_bytes()).await?;
    // The server's own time to copy the value is not the link's.
    stream.read_u8().await?;
    let began = Instant::now();
    ensure!(copy(&mut stream.take(bytes), &mut sink()).await? == bytes, "the reply is cut short");
    Ok(began.elapsed())
}

/// Returns once the server has answered on it.
async fn connect(port: u16) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
    ping(&mut stream).await?;
    Ok(stream)
}

async fn ping(stream: &mut TcpStream) -> Result<()> {
    stream.write_all(b"PING\r\n").await?;
    let mut answer = [0; 7];
    stream.read_exact(&mut answer).await?;
    ensure!(&answer == b"+PONG\r\n", "Redis answered `{}`", answer.escape_ascii());
    Ok(())
}
