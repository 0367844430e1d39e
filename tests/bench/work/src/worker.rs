//! A worker lives as long as a section of the benchmark, so that contenders can take turns. It
//! answers each line of its input, which names a job, with a line of numbers.

use std::io;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::memory::Baseline;

/// A running Redis, under one library.
#[expect(async_fn_in_trait, reason = "workers have one thread")]
pub trait Contender: Sized {
    /// Returns once the server is ready.
    async fn start() -> Result<Self>;
    /// Its port on 127.0.0.1.
    fn port(&self) -> u16;
    /// Runs `true` in it, and gives the exit code.
    async fn exec_true(&self) -> Result<i64>;
    /// Returns once it is gone, with its volume.
    async fn remove(self) -> Result<()>;
}

#[tokio::main(flavor = "current_thread")]
pub async fn serve<C: Contender>() -> Result<()> {
    let mut standing: Option<C> = None;
    let outcome = answer_jobs(&mut standing).await;
    if let Some(redis) = standing {
        redis.remove().await?;
    }
    outcome
}

async fn answer_jobs<C: Contender>(standing: &mut Option<C>) -> Result<()> {
    while let Some(job) = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await? {
        let job = job?;
        let began = Instant::now();
        match (job.split_whitespace().collect::<Vec<_>>().as_slice(), &*standing) {
            (["cycle"], _) => {
                let redis = C::start().await?;
                ping(redis.port()).await?;
                redis.remove().await?;
                println!("{}", milliseconds(began));
            }
            (["stand"], None) => println!("{}", standing.insert(C::start().await?).port()),
            (["exec"], Some(redis)) => {
                ensure!(redis.exec_true().await? == 0, "`true` failed");
                println!("{}", milliseconds(began));
            }
            (["crowd", count], _) => crowd::<C>(count.parse()?).await?,
            _ => bail!("`{job}` is not a job that can be done now"),
        }
    }
    Ok(())
}

/// Prints the milliseconds and the megabytes per container, with `count` alive at once.
async fn crowd<C: Contender>(count: u32) -> Result<()> {
    let baseline = Baseline::take()?;
    let mut servers = Vec::new();
    let began = Instant::now();
    for _ in 0..count {
        servers.push(C::start().await?);
    }
    let time = milliseconds(began);
    for redis in &servers {
        ping(redis.port()).await?;
    }
    let memory = baseline.growth_mb()?;
    for redis in servers {
        redis.remove().await?;
    }
    println!("{} {}", time / f64::from(count), memory / f64::from(count));
    Ok(())
}

pub async fn ping(port: u16) -> Result<()> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.write_all(b"PING\r\n").await?;
    let mut answer = [0; 7];
    stream.read_exact(&mut answer).await?;
    ensure!(&answer == b"+PONG\r\n", "Redis answered `{}`", answer.escape_ascii());
    Ok(())
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
