//! That nothing comes too early. The benchmark shows that it does not come late.

use std::io::{ErrorKind, Write};
use std::net::Shutdown;
use std::thread;
use std::time::{Duration, Instant};

use super::support::*;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn latency_is_added_to_each_round_trip_of_an_open_connection() {
    let (rig, latency) = (Rig::new(), Duration::from_millis(41));
    let (client, server) = rig.connect();
    rig.link.set_latency(latency);
    for _ in 0..3 {
        let began = Instant::now();
        assert_passes(b"ping", &client, &server);
        assert_passes(b"pong", &server, &client);
        assert!(began.elapsed() >= latency, "{:?}", began.elapsed());
    }
}

#[test]
fn latency_keeps_much_under_way_but_not_without_bound() {
    let rig = Rig::new();
    let (client, server) = rig.connect();
    rig.link.set_latency(HOUR);
    thread::scope(|scope| scope.spawn(|| (&client).write_all(&vec![7; 60 << 20]).unwrap()).join())
        .unwrap();
    let more = fill(&client);
    assert_quiet(&server);
    rig.link.heal();
    drop(client);
    assert_eq!(read_until_closed(&server).len(), (60 << 20) + more);
}

#[test]
fn connections_share_the_bandwidth_each_way() {
    let (rig, bytes) = (Rig::new(), noise(20_000));
    let [(client, server), (other_client, other_server)] = [rig.connect(), rig.connect()];
    rig.link.set_bandwidth(200_000);
    for pairs in [
        [(&client, &server), (&other_client, &other_server)],
        [(&server, &client), (&other_server, &other_client)],
    ] {
        let began = Instant::now();
        pairs.iter().for_each(|&(mut from, _)| from.write_all(&bytes).unwrap());
        pairs.iter().for_each(|(_, to)| assert_receives(to, &bytes));
        assert!(began.elapsed() >= Duration::from_millis(195), "{:?}", began.elapsed());
    }
}

#[test]
fn a_new_bandwidth_applies_to_what_is_waiting() {
    let (rig, bytes) = (Rig::new(), noise(20_000));
    let (mut client, server) = rig.connect();
    rig.link.set_bandwidth(0);
    client.write_all(&bytes).unwrap();
    assert_quiet(&server);
    rig.link.set_bandwidth(u64::MAX);
    assert_receives(&server, &bytes);
}

#[test]
fn a_hold_passes_nothing_loses_nothing_and_holds_senders_back() {
    let rig = Rig::new();
    let [(client, server), (closer, closed)] = [rig.connect(), rig.connect()];
    rig.link.hold();
    let sent = [fill(&client), fill(&server)];
    closer.shutdown(Shutdown::Write).unwrap();
    [&client, &server, &closed].into_iter().for_each(assert_quiet);

    rig.link.heal();
    assert_receives(&server, &vec![7; sent[0]]);
    assert_receives(&client, &vec![7; sent[1]]);
    assert_eq!(read_until_closed(&closed), b"");
}

#[test]
fn the_server_learns_of_a_new_client_only_after_the_hold() {
    let rig = Rig::new();
    rig.link.hold();
    let mut client = dial(&rig.link);
    client.write_all(b"early").unwrap();
    assert_quiet(&client);
    rig.listener.set_nonblocking(true).unwrap();
    assert_eq!(rig.listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    rig.listener.set_nonblocking(false).unwrap();
    rig.link.heal();
    assert_receives(&rig.accept(), b"early");
}

#[tokio::test(start_paused = true)]
async fn a_link_runs_on_real_time_while_the_tests_runtime_is_paused_and_blocked() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let target = format!("localhost:{}", listener.local_addr().unwrap().port());
    let rig = Rig { link: rightsize::Link::to(target).start().await.unwrap(), listener };
    let (client, server) = rig.connect();
    rig.link.set_latency(Duration::from_millis(100));
    let began = Instant::now();
    (&client).write_all(b"ping").unwrap();
    tokio::time::sleep(HOUR).await;
    assert_receives(&server, b"ping");
    assert_passes(b"pong", &server, &client);
    assert!(began.elapsed() >= Duration::from_millis(100), "{:?}", began.elapsed());
}
