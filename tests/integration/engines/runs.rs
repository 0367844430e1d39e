//! Test runs with settings of their own. Each is this binary, running one of the ignored tests.

use std::env;
use std::io::{self, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use anyhow::Result;
use rightsize::modules::Postgres;
use rightsize::{Container, Error, Image, Network, PullPolicy, Wait};
use rightsize_backends::host;

use super::support::{Home, engine};
use crate::modules::sql;
use crate::support::{BUSYBOX, backend};

pub(super) fn arguments(test: &str) -> [String; 4] {
    ["--ignored", "--exact", "--nocapture", &format!("engines::runs::{test}")].map(String::from)
}

impl Home {
    /// A run on the backend under test that prints `marker: ` and what `/tmp/marker` holds in an
    /// image: a name, or the path of a build context.
    pub(super) fn marker_of(&self, image: &str) -> Command {
        let mut command = self.program(env::current_exe().unwrap());
        command.args(arguments("show_marker")).stdout(Stdio::piped()).stderr(Stdio::piped());
        let is_shared = |name: &str| name.starts_with("DOCKER_TLS") || name == "DOCKER_CERT_PATH";
        command.envs(env::vars().filter(|(name, _)| is_shared(name)));
        command.envs(engine().map(|address| ("DOCKER_HOST", address)));
        command.env("RIGHTSIZE_BACKEND", backend()).env("RIGHTSIZE_CACHE_DIR", host::cache_dir());
        command.env("RIGHTSIZE_RUN", "process").env("IMAGE", image);
        command
    }
}

/// A script that leaves `word` for [`Home::marker_of`].
pub(super) fn mark(word: &str) -> String {
    format!("echo {word} >/tmp/marker; cat /proc/sys/kernel/random/uuid >/tmp/unique")
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn show_marker() -> Result<()> {
    let name = env::var("IMAGE")?;
    let image = if name.starts_with('/') { Image::from_dockerfile(name) } else { name.into() };
    let mut builder = Container::builder(image).with_command(["cat", "/tmp/marker"]);
    if let Ok(platform) = env::var("PLATFORM") {
        builder = builder.with_platform(platform);
    }
    if env::var("ALWAYS_PULL").is_ok() {
        builder = builder.with_pull_policy(PullPolicy::Always);
    }
    for _ in 0..2 {
        let container = builder.clone().waiting_for(Wait::for_exit()).start().await?;
        print!("marker: {}", container.logs().await?);
    }
    Ok(())
}

/// Fetches a copied page from a container, on an engine that has none of this process's files.
#[rightsize::test]
#[ignore = "a run for other tests"]
async fn visit() -> Result<()> {
    let web = Container::builder(BUSYBOX)
        .with_copy_content("copied", "/srv/index.html")
        .with_command(["httpd", "-f", "-h", "/srv"])
        .with_exposed_port(80);
    let mounted = web.clone().with_mount("/tmp", "/mnt").start().await;
    assert!(matches!(mounted, Err(Error::Unsupported { .. })));

    let web = web.start().await?;
    let mut stream = TcpStream::connect((web.host(), web.mapped_port(80)?))?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    assert!(io::read_to_string(stream)?.ends_with("\r\n\r\ncopied"));
    println!("visited {} at {}", web.name(), web.host());
    Ok(())
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn hold_a_container() -> Result<()> {
    let network = Network::new();
    let held = Container::builder(BUSYBOX).with_command(["sleep", "600"]).with_network(&network);
    let held = held.with_copy_content("copied", "/copied").start().await?;
    let checkpoint = held.checkpoint().await?;
    let closed = Container::builder(BUSYBOX).with_command(["sleep", "600"]).with_network_disabled();
    let closed = closed.with_copy_content("copied", "/copied").start().await?;
    let names = [held.name(), network.name(), checkpoint.reference(), closed.name()];
    println!("holding {} now", names.join(" "));
    Ok(held.wait_for_exit().await.map(drop)?)
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn show_backend() -> Result<()> {
    println!("backend: {}", rightsize::backend_name().await?);
    Ok(())
}

/// Logs in to a server whose engine publishes ports on all its addresses.
#[rightsize::test]
#[ignore = "a run for other tests"]
async fn log_in() -> Result<(), rightsize::BoxError> {
    let postgres = Postgres::builder().start().await?;
    assert_eq!(sql(&postgres.fork().start().await?.url(), "select 1").await?, "1");
    let well_known = format!("postgres://test:test@{}/test", postgres.mapped_addr(5432)?);
    assert!(sql(&well_known, "select 1").await.is_err());
    assert_eq!(
        Postgres::builder().with_password("test").start().await?.env("POSTGRES_PASSWORD"),
        Some("test")
    );
    println!("password: {}", postgres.env("POSTGRES_PASSWORD").unwrap());
    Ok(())
}
