use std::process;
use std::sync::OnceLock;

use rightsize::modules::Redis;
use rightsize::{BoxError, Container, Network, block_on, containers};
use scenarios::{cue, note, script};

containers! {
    #[shared]
    SharedNet: Network = Network::new();
    #[shared]
    Shared(net: &SharedNet): Container = script("").with_network(net);

    Guest(net: &SharedNet): Container = script("").with_network(net);

    Stuck: Container = script("").seed(|container: Container| async move {
        note("containers", container.name());
        note("ready", process::id());
        cue();
        Ok(())
    });
}

/// Its image declares a volume.
static NEVER_DROPPED: OnceLock<(Network, Container)> = OnceLock::new();

#[rightsize::test]
fn holds_one_of_everything(net: &SharedNet, shared: &Shared, guest: &Guest) {
    let (own_net, redis) = NEVER_DROPPED.get_or_init(|| {
        let net = Network::new();
        let redis = Container::builder("redis:7-alpine").with_network(&net).with_exposed_port(6379);
        (net, block_on(redis.start()).unwrap())
    });
    note("networks", format!("{}\n{}", net.name(), own_net.name()));
    note("containers", format!("{}\n{}\n{}", shared.name(), guest.name(), redis.name()));
    note("ready", process::id());
    match cue().as_str() {
        "return" => {}
        "exit" => process::exit(0),
        "abort" => process::abort(),
        other => panic!("told to {other}"),
    }
}

#[rightsize::test]
fn is_still_starting(_: &Stuck) {}

/// Whenever it is killed, the engine is in the middle of some of its requests.
#[rightsize::test]
fn churns() -> Result<(), BoxError> {
    let churn = || -> rightsize::Result<()> {
        loop {
            let redis = block_on(Redis::builder().start())?;
            note("containers", redis.name());
        }
    };
    note("ready", process::id());
    std::thread::scope(|scope| {
        scope.spawn(churn);
        scope.spawn(churn);
        Ok(churn()?)
    })
}

/// On Docker, each partition and each heal runs a container beside each member.
#[rightsize::test]
async fn partitions_and_heals() -> Result<(), BoxError> {
    let net = Network::new();
    let member = || script("").with_network(&net).start();
    let (one, other) = (member().await?, member().await?);
    note("networks", net.name());
    note("containers", format!("{}\n{}", one.name(), other.name()));
    loop {
        net.partition(&[&one]).await?;
        note("ready", process::id());
        net.heal().await?;
    }
}
