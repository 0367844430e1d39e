use std::time::Duration;

use rightsize::{BoxError, Container, Link, Network, Resource, Timeline, Wait, containers};
use scenarios::{crashing, note, script, shell};

/// Cannot be stopped.
struct Stubborn;

impl Resource for Stubborn {
    type Handle = ();

    async fn start(self) -> Result<(), BoxError> {
        Ok(())
    }

    async fn stop(_: &()) -> Result<(), BoxError> {
        Err("it will not go".into())
    }
}

/// Cannot be started, and says what it has tried.
struct Hopeless;

impl Resource for Hopeless {
    type Handle = ();

    async fn start(self) -> Result<(), BoxError> {
        Timeline::new("dialling").record("the line was busy");
        Err("it will not come".into())
    }
}

async fn note_name(container: Container) -> Result<(), BoxError> {
    note("containers", container.name());
    Ok(())
}

containers! {
    Talker: Container = script("echo talker on stdout; echo talker on stderr >&2")
        .waiting_for(Wait::for_log_message("on stderr"))
        .seed(note_name);
    #[shared]
    Common: Container = script("echo common speaks");
    Bystander: Container = script("echo bystander speaks");

    Crash(_: &Talker): Container = crashing();
    Unreached(_: &Crash): Container = script("").seed(note_name);
    BadExpression: Container = script("").with_exposed_port("eighty".parse()?);
    Panicking(_: &Talker): Container = script(&std::env::var("UNSET").expect("a planned panic"));
    Leftover(_: &Talker): () = Stubborn;
    Unstarted: () = Hopeless;

    Wire: Link = Link::to("redis://:secret@127.0.0.1:7001");
    Net: Network = Network::new();
    Member(net: &Net): Container = script("").with_network(net).seed(note_name);
}

#[rightsize::test]
fn passes(_: &Bystander, _: &Common) {}

#[rightsize::test]
fn panics(_: &Talker, _: &Common) {
    panic!("the test's own message");
}

#[rightsize::test]
async fn returns_an_error(_: &Talker, _: &Common) -> Result<(), BoxError> {
    Err("the test's own message".into())
}

#[rightsize::test]
async fn starts_its_own() {
    let _own = script("echo started in the body").start().await.unwrap();
    panic!("the test's own message");
}

#[rightsize::test]
async fn drops_its_own_in_mid_speech() -> Result<(), BoxError> {
    let own = script("").start().await?;
    // So much that Docker is still logging it when the container is dropped.
    shell(&own, "(seq 40000; echo last words) >/proc/1/fd/2").await?;
    Err("the test's own message".into())
}

#[rightsize::test]
async fn breaks_the_network(wire: &Wire, net: &Net, member: &Member) -> Result<(), BoxError> {
    wire.set_latency(Duration::from_millis(30));
    wire.cut();
    wire.heal();
    Link::to("127.0.0.1:7002").start().await?.hold();
    net.partition(&[member]).await?;
    Err("the test's own message".into())
}

#[test]
fn breaks_it_without_the_macro() {
    let link = rightsize::block_on(Link::to("127.0.0.1:7003").start()).unwrap();
    link.cut_after(9);
    let net = Network::new();
    let member = rightsize::block_on(script("").with_network(&net).start()).unwrap();
    rightsize::block_on(net.partition(&[&member])).unwrap();
    panic!("the test's own message");
}

#[rightsize::test]
#[should_panic = "as planned"]
fn expects_its_panic(_: &Talker) {
    panic!("as planned");
}

#[rightsize::test]
#[should_panic]
fn expects_a_panic_of_a_broken_fixture(_: &Crash) {
    panic!("as planned");
}

#[rightsize::test]
fn needs_a_crash(_: &Unreached) {
    note("bodies", "ran");
}

#[rightsize::test]
fn needs_a_hopeless_resource(_: &Unstarted) {}

#[rightsize::test]
fn needs_a_bad_expression(_: &BadExpression) {}

#[rightsize::test]
fn needs_a_panicking_expression(_: &Panicking) {}

#[rightsize::test]
fn panics_before_a_failed_teardown(_: &Leftover) {
    panic!("the test's own message");
}

#[rightsize::test]
#[ignore = "on purpose"]
fn is_ignored(_: &Talker) {}
