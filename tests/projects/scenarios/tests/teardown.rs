use std::env;

use rightsize::{BoxError, Container, Network, Resource, containers};
use scenarios::{await_notes, cue, note, script};

/// Holds the teardown up after the containers that depend on it, until the watcher has looked.
struct Pause;

impl Resource for Pause {
    type Handle = ();

    async fn start(self) -> Result<(), BoxError> {
        Ok(())
    }

    async fn stop(_: &()) -> Result<(), BoxError> {
        note("paused", "now");
        cue();
        Ok(())
    }
}

containers! {
    Net: Network = Network::new();
    Member(net: &Net): Container = script("").with_network(net).with_network_alias("member");

    #[shared]
    SharedNet: Network = Network::new();
    Last: () = Pause;
    Plain(_: &Last): Container = script("");
    OnSharedNet(_: &Last, net: &SharedNet): Container = script("").with_network(net);
    Mounting(_: &Last): Container = script("").with_mount(env::var("SCENARIO_DIR")?, "/notes");
    OnFixedPort(_: &Last): Container = script("").with_fixed_port(env::var("PORT")?.parse()?, 80);
}

seq_macro::seq!(N in 0..6 {
    #[rightsize::test]
    fn one_of_many_~N(net: &Net, member: &Member) {
        note("networks", net.name());
        note("containers", member.name());
    }
});

#[rightsize::test]
fn one_of_each_kind(plain: &Plain, a: &OnSharedNet, b: &Mounting, c: &OnFixedPort) {
    note("containers", [plain.name(), a.name(), b.name(), c.name()].join("\n"));
}

#[rightsize::test]
fn pair_long(_: &Member) {
    note("long", "began");
    cue();
}

#[rightsize::test]
fn pair_short(member: &Member) {
    await_notes("long", 1);
    note("containers", member.name());
}
