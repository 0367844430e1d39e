use std::io::{ErrorKind, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use rightsize::Link;

use super::support::*;

#[track_caller]
fn assert_refuses(link: &Link) {
    let refusal = TcpStream::connect((link.host(), link.port())).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn a_cut_resets_both_ends_and_refuses_clients_until_the_heal() {
    let rig = Rig::new();
    for is_held in [false, true] {
        let (client, server) = rig.connect();
        assert_passes(b"before", &client, &server);
        if is_held {
            rig.link.hold();
        }
        rig.link.cut();
        assert_eq!([read_until_reset(&client), read_until_reset(&server)], [b""; 2]);
        assert_refuses(&rig.link);
        rig.link.heal();
    }
}

#[test]
fn a_cut_resets_a_client_that_has_connected_during_a_hold() {
    let rig = Rig::new();
    rig.link.hold();
    let client = dial(&rig.link);
    rig.link.cut();
    assert_eq!(read_until_reset(&client), b"");
}

#[test]
fn exactly_the_allowed_bytes_arrive_before_the_reset() {
    let rig = Rig::new();
    for (allowed, latency) in [(1, 0), (5, 10), (65_536, 0), (3_000_001, 0), (3_000_001, 10)] {
        let (client, server) = rig.connect();
        let reply = noise(allowed + 1000);
        rig.link.set_latency(Duration::from_millis(latency));
        rig.link.cut_after(allowed as u64);
        assert_passes(b"requests do not count", &client, &server);
        let arrived = thread::scope(|scope| {
            scope.spawn(|| (&server).write_all(&reply));
            read_until_reset(&client)
        });
        assert!(arrived == reply[..allowed], "{} of {allowed} bytes arrived", arrived.len());
        assert_refuses(&rig.link);
        rig.link.heal();
    }
}

#[test]
fn a_client_that_reads_late_still_gets_all_the_allowed_bytes() {
    let rig = Rig::new();
    let (client, mut server) = rig.connect();
    // More than the client's system takes unread, and less than the link's own can hold.
    let reply = noise(500_000);
    rig.link.cut_after(reply.len() as u64);
    server.write_all(&reply).unwrap();
    read_until_reset(&server);
    assert!(read_until_reset(&client) == reply);
}

#[test]
fn the_allowed_bytes_are_counted_over_all_connections() {
    let rig = Rig::new();
    let [(client, server), (other_client, mut other_server)] = [rig.connect(), rig.connect()];
    assert_passes(b"not counted", &server, &client);
    rig.link.cut_after(5);
    assert_passes(b"abc", &server, &client);
    other_server.write_all(b"defg").unwrap();
    drop(other_server);
    assert_eq!(read_until_reset(&other_client), b"de");
    assert_eq!(read_until_reset(&client), b"");
}

#[test]
fn no_allowed_bytes_are_a_cut_at_once_and_a_heal_calls_a_later_one_off() {
    let rig = Rig::new();
    let (client, server) = rig.connect();
    rig.link.cut_after(1);
    rig.link.heal();
    assert_passes(b"all of it", &server, &client);
    rig.link.cut_after(0);
    assert_refuses(&rig.link);
    assert_eq!(read_until_reset(&client), b"");
}
