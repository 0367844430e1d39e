//! A shared fixture, and its port, outlive the process that started it.

use std::io::{BufRead, BufReader, Write, stdin};
use std::net::TcpStream;

use rightsize::modules::Redis;
use rightsize::{Network, containers};

use super::Outcome;
use super::process::{Program, tell};

containers! {
    #[shared]
    Net: Network = Network::new();

    #[shared]
    Cache(net: &Net): Redis = Redis::builder().with_network(net);
}

/// Passes each line of its input to the shared server, over one connection.
#[rightsize::test]
#[ignore = "another test runs it"]
fn client(cache: &Cache) -> Outcome {
    let mut server = TcpStream::connect((cache.host(), cache.mapped_port(6379)?))?;
    let mut answers = BufReader::new(server.try_clone()?).lines();
    tell(format!("{} {}", cache.name(), cache.url()));
    for command in stdin().lines() {
        write!(server, "{}\r\n", command?)?;
        tell(answers.next().unwrap()?);
    }
    Ok(())
}

#[test]
#[ignore = "it needs the test cluster"]
fn processes_share_one_pod_and_keep_their_connections_when_its_starter_dies() {
    let client = || Program::test("kubernetes::sharing::client").spawn();
    let mut starter = client();
    let server = starter.hear();
    let mut adopter = client();
    assert_eq!(adopter.hear(), server);
    assert_eq!([starter.ask("incr n"), adopter.ask("incr n")], [":1", ":2"]);
    drop(starter);
    assert_eq!(adopter.ask("incr n"), ":3");
    adopter.finish();

    let mut after_a_gap = client();
    assert_eq!([after_a_gap.hear(), after_a_gap.ask("incr n")], [server, ":4".to_owned()]);
    after_a_gap.finish();
}
