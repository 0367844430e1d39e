//! A shared fixture, its port and its network outlive the process that started them.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::process::Command;

use anyhow::Result;
use rightsize::modules::Redis;
use rightsize::{Network, containers};
use tempfile::TempDir;

use super::support::outcome;
use crate::support::is_under_test;

containers! {
    #[shared]
    Net: Network = Network::new();

    #[shared]
    Cache(net: &Net): Redis = Redis::builder().with_network(net);
}

#[rightsize::test]
#[ignore = "another test runs it"]
fn visitor(cache: &Cache) -> Result<()> {
    let mut server = TcpStream::connect((cache.host(), cache.mapped_port(6379)?))?;
    server.write_all(b"incr visits\r\n")?;
    println!("visit {}", BufReader::new(server).lines().next().unwrap()?);
    Ok(())
}

#[test]
fn a_later_process_of_the_run_adopts_a_shared_machine() {
    if !is_under_test("microsandbox") {
        return;
    }
    // A run is what descends from one process of this name.
    let scratch = TempDir::new().unwrap();
    let runner = scratch.path().join("cargo");
    symlink("/bin/sh", &runner).unwrap();
    let visit = r#""$0" --exact --ignored --nocapture microsandbox::sharing::visitor"#;
    let mut run = Command::new(runner);
    run.args(["-ec", &format!("{visit}; {visit}; exit")]).arg(env::current_exe().unwrap());
    let (passed, said) = outcome(&mut run);
    assert!(passed && said.contains("visit :1") && said.contains("visit :2"), "{said}");
}
