//! One container that needs no image, so that it also runs with a cache of its own.

use std::process;

use rightsize::{Container, ContainerBuilder, Image, Network, Wait, containers};
use scenarios::{cue, note};

fn idle_on(net: &Network) -> ContainerBuilder {
    Container::builder(Image::from_binary(env!("CARGO_BIN_EXE_idle")))
        .with_network(net)
        .waiting_for(Wait::for_log_message("idle"))
}

containers! {
    Net: Network = Network::new();
    Idle(net: &Net): Container = idle_on(net);

    #[shared]
    RunNet: Network = Network::new();
    Member(net: &RunNet): Container = idle_on(net);
}

#[rightsize::test]
fn breaks_on_a_shared_network(net: &RunNet, member: &Member) {
    note("networks", net.name());
    note("containers", member.name());
    panic!("as planned");
}

#[rightsize::test]
fn passes(net: &Net, idle: &Idle) {
    note("networks", net.name());
    note("containers", idle.name());
}

#[rightsize::test]
async fn limits_its_disk(net: &Net) {
    let late = |builder: ContainerBuilder| {
        builder.with_mapped_ports(|builder, _| builder.with_disk_limit_mb(64))
    };
    idle_on(net).with_disk_limit_mb(64).start().await.unwrap();
    late(idle_on(net)).start().await.unwrap();
}

#[rightsize::test]
fn fails(net: &Net, idle: &Idle) {
    note("networks", net.name());
    note("containers", idle.name());
    panic!("as planned");
}

#[rightsize::test]
async fn waits(net: &Net, idle: &Idle) {
    note("networks", net.name());
    note("containers", idle.name());
    note("ready", process::id());
    cue();
    assert!(idle.is_running().await.unwrap());
}
