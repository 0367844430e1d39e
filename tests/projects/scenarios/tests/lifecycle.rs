use rightsize::{BoxError, Container, ContainerBuilder, Network, Resource, containers};
use scenarios::{await_notes, note, script, shell};

/// Notes its start and its stop.
struct Step(&'static str);

impl Resource for Step {
    type Handle = &'static str;

    async fn start(self) -> Result<Self::Handle, BoxError> {
        note("events", format!("start {}", self.0));
        Ok(self.0)
    }

    async fn stop(name: &Self::Handle) -> Result<(), BoxError> {
        note("events", format!("stop {name}"));
        Ok(())
    }
}

/// Needs its container until it has stopped.
struct Session(Container);

impl Resource for Session {
    type Handle = Container;

    async fn start(self) -> Result<Container, BoxError> {
        Ok(self.0)
    }

    async fn stop(container: &Container) -> Result<(), BoxError> {
        note("events", shell(container, "echo logged out").await?);
        Ok(())
    }
}

/// Blocks its thread until another one has begun to start.
struct Blocker;

impl Resource for Blocker {
    type Handle = ();

    async fn start(self) -> Result<(), BoxError> {
        note("blockers", "here");
        await_notes("blockers", 2);
        Ok(())
    }
}

/// Is ready only once the other one serves.
fn partner(net: &Network, own: &str, other: &str) -> ContainerBuilder {
    script(&format!(
        "httpd -h /etc; until timeout 2 wget -qO /dev/null http://{other}/passwd; do sleep 0.1; done"
    ))
    .with_network(net)
    .with_network_alias(own)
}

containers! {
    #[shared]
    Base: &'static str = Step("base");
    Middle(_: &Base): &'static str = Step("middle");
    Left(_: &Middle): &'static str = Step("left");
    Right(_: &Middle): &'static str = Step("right");
    Top(_: &Left, _: &Right): &'static str = Step("top");
    Unused: &'static str = Step("unused");

    Server: Container = script("");
    Login(server: &Server): Container = Session(Container::clone(server));

    Net: Network = Network::new();
    Ping(net: &Net): Container = partner(net, "ping", "pong");
    Pong(net: &Net): Container = partner(net, "pong", "ping");
    FirstBlocker: () = Blocker;
    SecondBlocker: () = Blocker;

    #[shared]
    Common: Container = script("");
}

#[rightsize::test]
fn diamond(_: &Top, _: &Middle) {
    note("events", "test");
}

#[rightsize::test]
fn diamond_that_panics(_: &Top) {
    note("events", "test");
    panic!("as planned");
}

#[rightsize::test]
fn session(_: &Login, server: &Server) {
    note("containers", server.name());
}

#[rightsize::test]
fn partners(ping: &Ping, pong: &Pong) {
    note("containers", format!("{}\n{}", ping.name(), pong.name()));
}

#[rightsize::test]
fn blockers(_: &FirstBlocker, _: &SecondBlocker) {}

/// The first to run starts `Common`, and takes its runtime with it when it ends.
async fn visit(common: &Common, server: &Server) -> Result<(), BoxError> {
    note("common", common.name());
    note("containers", server.name());
    note("visits", shell(common, "echo >>/tmp/visits; wc -l </tmp/visits").await?);
    assert_eq!(common.logs().await?, "done\n");
    Ok(())
}

mod billing {
    #[rightsize::test]
    async fn visits(common: &crate::Common, server: &crate::Server) {
        crate::visit(common, server).await.unwrap();
    }
}

mod shipping {
    use crate::{Common, Server};

    #[rightsize::test(flavor = "multi_thread")]
    async fn visits(common: &Common, server: &Server) {
        crate::visit(common, server).await.unwrap();
    }

    #[rightsize::test]
    fn visits_without_a_runtime(common: &Common, server: &Server) {
        rightsize::block_on(crate::visit(common, server)).unwrap();
    }
}
