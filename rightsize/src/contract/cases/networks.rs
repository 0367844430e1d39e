//! Private networks and the names on them.

use std::net::UdpSocket;

use futures_util::{StreamExt, TryStreamExt, stream};
use rightsize_backends::{Failure, Subnet};

use super::prelude::*;

/// A name with several addresses gives them in turn.
const FOUR_FETCHES: &str = "for _ in 1 2 3 4; do wget -qO- http://db/; done";

fn member(network: &Network, alias: &str, page: &str) -> ContainerBuilder {
    web(page).with_network(network).with_network_alias(alias)
}

async fn fetch(client: &Container, address: &str) -> Outcome<String> {
    client.sh(&format!("wget -qO- http://{address}/")).await
}

pub(super) async fn members_reach_each_other_by_alias_and_guest_port() -> Outcome {
    let network = Network::new();
    assert_eq!(network.resolve("late", 80), "late:80");
    let early = member(&network, "early", "one").start().await?;
    let late = member(&network, "late", "two").with_network_alias("also").start().await?;
    assert_eq!(fetch(&late, &network.resolve("early", 80)).await?, "one");
    assert_eq!(fetch(&early, "late:80").await?, "two");
    assert_eq!(fetch(&early, "also:80").await?, "two");
    assert_eq!(fetch(&early, &late.internal_addr(80)?).await?, "two");
    Ok(())
}

pub(super) async fn an_alias_resolves_from_the_first_instruction() -> Outcome {
    let network = Network::new();
    let _server = member(&network, "server", "up").start().await?;
    let client = shell("wget -qO- http://server/; echo").with_network(&network);
    assert_eq!(client.waiting_for(Wait::for_exit()).start().await?.logs().await?, "up\n");
    Ok(())
}

pub(super) async fn separate_networks_are_isolated() -> Outcome {
    require!(network_isolation);
    let (ours, theirs) = (Network::new(), Network::new());
    let (client, server) =
        try_join!(idle().with_network(&ours).start(), member(&theirs, "server", "secret").start())?;
    let first_ipv4 = r"ip -4 -o addr show scope global | awk -F '[ /]+' '{ print $4; exit }'";
    let address = server.sh(first_ipv4).await?;
    let gateway = server.sh("ip route | awk '/^default/ { print $3; exit }'").await?;
    // The attempt must end at our own container. Where the address is neither on the client's link
    // nor behind this machine's, nothing leads to it, and a packet would stray into the world.
    let route = client.exec(["ip", "route", "get", &address]).await?;
    if !route.stdout().contains(" via ") || UdpSocket::bind((&*gateway, 0)).is_ok() {
        // Docker lifts the isolation for a moment whenever it creates a network, so only a way that
        // stays open counts.
        let get = format!("timeout 2 wget -qO- http://{address}/");
        let twice = format!("{get} >/dev/null && sleep 1 && {get}");
        assert_eq!(client.exec(["sh", "-c", &twice]).await?.stdout(), "");
    }
    assert_eq!(fetch(&server, &address).await?, "secret");
    Ok(())
}

pub(super) async fn a_member_of_two_networks_has_names_on_each_and_does_not_join_them() -> Outcome {
    require!(extra_networks);
    let (front, back) = (Network::new(), Network::new());
    // Each network is there before the container that is on both.
    let (proxy, db) =
        try_join!(member(&front, "proxy", "one").start(), member(&back, "db", "two").start())?;
    let app = member(&front, "app", "both").with_extra_network(&back, ["worker"]).start().await?;
    assert_eq!(app.sh("wget -qO- http://proxy/ http://db/").await?, "onetwo");
    assert_eq!(fetch(&proxy, "app").await?, "both");
    assert_eq!(fetch(&db, "worker").await?, "both");
    assert_eq!(get(&app, 80).await?, "both");
    for (client, stranger) in [(&proxy, "db"), (&proxy, "worker"), (&db, "app")] {
        assert!(!client.succeeds(&format!("timeout 2 wget -qO- http://{stranger}/")).await?);
    }
    Ok(())
}

pub(super) async fn two_networks_in_one_subnet_give_their_members_the_same_fixed_addresses()
-> Outcome {
    require!(fixed_addresses);
    // Of the range that RFC 2544 keeps for tests.
    let subnet = Subnet::new([198, 18, 77, 0].into(), 28);
    let use_one = async |page: &'static str| {
        let (network, other) = (Network::in_subnet(subnet), Network::new());
        let server = web(page)
            .with_network(&other)
            .with_fixed_address(&network, subnet.nth(5))
            .start()
            .await?;
        let client = idle().with_fixed_address(&network, subnet.nth(6)).start().await?;
        assert_eq!(fetch(&client, "198.18.77.5").await?, page);
        assert_mentions(client.sh("ip -4 -o addr").await?, ["198.18.77.6/28"]);
        try_join!(server.stop(), client.stop())?;
        Outcome::Ok(network.close().await?)
    };
    try_join!(use_one("one"), use_one("other"))?;
    let outside = idle().with_fixed_address(&Network::in_subnet(subnet), subnet.nth(16));
    assert_mentions(assert_fails!(outside.start().await, InvalidInput), ["198.18.77.16"]);
    Ok(())
}

pub(super) async fn parallel_networks_may_use_the_same_aliases() -> Outcome {
    let pair = async |page: &'static str| {
        let network = Network::new();
        let client = idle().with_network(&network).start();
        let (client, server) = try_join!(client, member(&network, "db", page).start())?;
        Outcome::Ok((page, client, server))
    };
    for (page, client, _server) in &try_join_all(["a", "b", "c"].map(pair)).await? {
        assert_eq!(client.sh(FOUR_FETCHES).await?, page.repeat(4));
    }
    Ok(())
}

pub(super) async fn parallel_processes_may_use_the_same_aliases() -> Outcome {
    let pair = Program::declare(async || {
        let (network, page) = (Network::new(), argument());
        let client = idle().with_network(&network).start();
        let server = member(&network, "db", &page).start();
        let (client, _server) = try_join!(client, server)?;
        tell("started");
        process::await_release()?;
        tell(client.sh(FOUR_FETCHES).await?);
        Ok(())
    })
    .await?;
    let (mut a, mut b) = (pair.with("a").spawn()?, pair.with("b").spawn()?);
    try_join!(a.hear(), b.hear())?;
    assert_eq!(a.finish().await?.passed()?.told, ["aaaa"]);
    assert_eq!(b.finish().await?.passed()?.told, ["bbbb"]);
    Ok(())
}

pub(super) async fn an_alias_has_one_live_holder() -> Outcome {
    let network = Network::new();
    let first = member(&network, "db", "first").start().await?;
    let rival = member(&network, "db", "second");
    assert_mentions(assert_fails!(rival.clone().start().await, AliasInUse), ["db"]);
    first.stop().await?;
    assert_eq!(fetch(&rival.start().await?, "db").await?, "second");
    Ok(())
}

pub(super) async fn closing_an_unused_network_is_safe() -> Outcome {
    let network = Network::new();
    network.close().await?;
    network.close().await?;
    backend::assert_network_gone(network.name()).await
}

pub(super) async fn a_closed_network_is_released_once_its_members_are_gone() -> Outcome {
    let network = Network::new();
    let container = member(&network, "web", "up").start().await?;
    network.close().await?;
    assert_eq!(fetch(&container, "web").await?, "up");
    container.stop().await?;
    network.close().await?;
    backend::assert_network_gone(network.name()).await
}

pub(super) async fn a_suite_may_use_more_networks_than_an_engine_has_pools() -> Outcome {
    let use_one = async |_| {
        let network = Network::new();
        let name = network.name().to_owned();
        idle().with_network(&network).start().await?.stop().await?;
        drop(network);
        backend::assert_network_gone(&name).await
    };
    stream::iter(0..33).map(use_one).buffer_unordered(3).try_collect().await
}

pub(super) async fn a_network_that_cannot_be_made_fails_start_with_the_cause() -> Outcome {
    spy::rerun().await?;
    let exhausted = Failure::other("no address pool is left").with_hint("remove a network");
    spy::script().fail_with("create_network", exhausted);
    let builder = idle().with_network(&Network::new());
    let error = failure(builder.clone().start().await);
    assert_mentions(error, ["no address pool is left", "\nhint: remove a network"]);
    assert!(spy::script().created.is_empty());
    assert!(builder.start().await?.is_running().await?);
    Ok(())
}
