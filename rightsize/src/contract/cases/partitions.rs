//! Cutting some members of a network off from the rest.

use super::prelude::*;

/// It has a name of one letter, and serves that.
async fn member(network: &Network, name: &str) -> Outcome<Container> {
    Ok(web(name).with_network(network).with_network_alias(name).start().await?)
}

/// The members are given by their letters. Those that are cut off must neither answer nor refuse.
async fn assert_reach(client: &Container, reached: &str, cut_off: &str) -> Outcome {
    let fetches = reached.chars().map(|name| format!("wget -qO- http://{name}/; "));
    let attempts = cut_off.chars().map(|name| format!("timeout 1 wget -qO- http://{name}/ & "));
    let script = fetches.chain(attempts).collect::<String>() + "wait";
    let output = client.exec(["sh", "-c", &script]).await?;
    assert!(!output.stderr().contains("wget:"), "{}", output.stderr());
    assert_eq!(output.stdout(), reached);
    Ok(())
}

pub(super) async fn each_side_reaches_only_itself_until_the_heal() -> Outcome {
    let network = Network::new();
    if !capabilities().await?.partition {
        let alone = idle().with_network(&network).start().await?;
        assert_mentions(assert_fails!(network.heal().await, Unsupported), ["partition"]);
        return refused(network.partition(&[&alone]).await);
    }
    let all = try_join_all(["a", "b", "c", "d"].map(|name| member(&network, name))).await?;
    network.partition(&[&all[0], &all[1]]).await?;
    network.partition(&[&all[2]]).await?;
    let sides = all.iter().zip([("ab", "cd"), ("ab", "cd"), ("c", "abd"), ("d", "abc")]);
    try_join_all(sides.map(|(it, (reached, cut_off))| assert_reach(it, reached, cut_off))).await?;
    assert_eq!(try_join_all(all.iter().map(|it| get(it, 80))).await?, ["a", "b", "c", "d"]);
    network.heal().await?;
    try_join_all(all.iter().map(|member| assert_reach(member, "abcd", ""))).await?;
    Ok(())
}

pub(super) async fn an_open_connection_stalls_and_then_goes_on() -> Outcome {
    require!(partition);
    let network = Network::new();
    let server = shell("sleep 600 | nc -l -p 7000").with_network(&network);
    let server = server.with_network_alias("server").start().await?;
    let is_listening = async || server.succeeds("netstat -ltn | grep :7000").await;
    eventually("the server listens", is_listening).await?;
    let send = "mkfifo /lines; (echo before; cat <>/lines) | nc server 7000";
    let client = shell(send).with_network(&network).start().await?;
    server.wait_for(Wait::for_log_message("before")).await?;

    network.partition(&[&client]).await?;
    client.sh("echo during >/lines").await?;
    let retransmissions = "awk '/^Tcp: [0-9]/ { print $13 }' /proc/net/snmp";
    let is_lost = async || Ok(client.sh(retransmissions).await? != "0");
    eventually("the line is sent again", is_lost).await?;
    assert_eq!(server.logs().await?, "before\n");

    network.heal().await?;
    Ok(server.wait_for(Wait::for_log_message("during")).await?)
}

pub(super) async fn a_member_keeps_its_side_and_a_newcomer_is_among_the_rest() -> Outcome {
    require!(partition);
    require!(restart);
    let network = Network::new();
    let (a, b, _c) =
        try_join!(member(&network, "a"), member(&network, "b"), member(&network, "c"))?;
    // The newcomer may get the address that this frees.
    a.halt().await?;
    network.partition(&[&a, &b]).await?;
    let d = member(&network, "d").await?;
    a.resume().await?;
    b.restart().await?;
    try_join!(
        assert_reach(&a, "ab", "cd"),
        assert_reach(&b, "ab", "cd"),
        assert_reach(&d, "cd", "ab")
    )?;
    Ok(())
}

pub(super) async fn a_paused_member_can_be_cut_off() -> Outcome {
    require!(partition);
    require!(pause);
    let network = Network::new();
    let (a, b) = try_join!(member(&network, "a"), member(&network, "b"))?;
    a.pause().await?;
    network.partition(&[&a]).await?;
    a.unpause().await?;
    assert_reach(&b, "b", "a").await
}

pub(super) async fn a_members_other_network_stays_whole() -> Outcome {
    require!(partition);
    require!(extra_networks);
    let (front, back) = (Network::new(), Network::new());
    let (_a, _b) = try_join!(member(&front, "a"), member(&back, "b"))?;
    let both = idle().with_network(&front).with_extra_network(&back, ["c"]).start().await?;
    back.partition(&[&both]).await?;
    assert_reach(&both, "a", "b").await?;
    front.partition(&[&both]).await?;
    back.heal().await?;
    assert_reach(&both, "b", "a").await
}

pub(super) async fn a_partition_needs_members_of_its_network() -> Outcome {
    require!(partition);
    let (network, stranger) = (Network::new(), idle().start().await?);
    network.heal().await?;
    assert_mentions(assert_fails!(network.partition(&[]).await, InvalidInput), ["no members"]);
    let refusal = assert_fails!(network.partition(&[&stranger]).await, InvalidInput);
    assert_mentions(refusal, [network.name(), "with_network"]);
    Ok(())
}

pub(super) async fn a_partition_that_fails_leaves_the_earlier_one() -> Outcome {
    require!(partition);
    spy::rerun().await?;
    let network = Network::new();
    let (a, b, _c) =
        try_join!(member(&network, "a"), member(&network, "b"), member(&network, "c"))?;
    spy::script().fail("set_partition", FailureKind::Other, "as planned");
    assert_mentions(failure(network.partition(&[&b]).await), [network.name(), "as planned"]);
    assert_eq!(spy::script().calls_of(&["set_partition"]).len(), 2, "it is undone");
    network.partition(&[&a]).await?;
    assert_reach(&b, "bc", "a").await
}
