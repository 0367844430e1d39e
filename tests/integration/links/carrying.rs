//! What a link does whatever its faults.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;
use std::{io, thread};

use rustix::net::sockopt::set_socket_linger;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::support::*;
use crate::support::{assert_mentions, eventually};

#[test]
fn bytes_keep_their_order_while_the_faults_change() {
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(1));
    let (client, server) = rig.connect();
    let sent = noise(8 << 20);
    let echoed = thread::scope(|scope| {
        scope.spawn(|| {
            io::copy(&mut &server, &mut &server).unwrap();
            server.shutdown(Shutdown::Write).unwrap();
        });
        scope.spawn(|| {
            for piece in sent.chunks(20_000) {
                match random.u8(..4) {
                    0 => rig.link.set_latency(Duration::from_micros(random.u64(..5_000))),
                    1 => rig.link.set_bandwidth(random.u64(10 << 20..1 << 30)),
                    2 => rig.link.heal(),
                    _ => {
                        rig.link.hold();
                        rig.link.heal();
                    }
                }
                (&client).write_all(piece).unwrap();
            }
            client.shutdown(Shutdown::Write).unwrap();
        });
        read_until_closed(&client)
    });
    assert!(echoed == sent, "{} of {} bytes came back", echoed.len(), sent.len());
}

#[test]
fn either_end_can_answer_after_the_others_half_close() {
    let rig = Rig::new();
    for latency in [0, 20] {
        rig.link.set_latency(Duration::from_millis(latency));
        let [(client, server), (other_client, other_server)] = [rig.connect(), rig.connect()];
        for (mut asker, mut answerer) in [(client, server), (other_server, other_client)] {
            asker.write_all(b"question").unwrap();
            asker.shutdown(Shutdown::Write).unwrap();
            assert_eq!(read_until_closed(&answerer), b"question");
            answerer.write_all(b"answer").unwrap();
            drop(answerer);
            assert_eq!(read_until_closed(&asker), b"answer");
        }
    }
}

#[test]
fn an_ends_own_reset_follows_what_it_has_sent() {
    let rig = Rig::new();
    for latency in [0, 20] {
        rig.link.set_latency(Duration::from_millis(latency));
        let [(client, server), (other_client, other_server)] = [rig.connect(), rig.connect()];
        for (mut leaver, stayer) in [(client, server), (other_server, other_client)] {
            assert_passes(b"hello", &stayer, &leaver);
            leaver.write_all(b"last words").unwrap();
            set_socket_linger(&leaver, Some(Duration::ZERO)).unwrap();
            drop(leaver);
            assert_eq!(read_until_reset(&stayer), b"last words");
        }
    }
}

#[test]
fn a_server_that_greets_and_resets_at_once_is_heard() {
    let rig = Rig::new();
    // The link then dials many at once, and hears of some only after their reset.
    rig.link.hold();
    let clients: Vec<_> = (0..100).map(|_| dial(&rig.link)).collect();
    rig.link.heal();
    for mut server in clients.iter().map(|_| rig.accept()) {
        server.write_all(b"too many clients").unwrap();
        set_socket_linger(&server, Some(Duration::ZERO)).unwrap();
    }
    clients.iter().for_each(|it| assert_eq!(read_until_reset(it), b"too many clients"));
}

#[test]
fn a_reset_frees_an_end_that_writes_all_before_it_reads() {
    let rig = Rig::new();
    let [(client, server), (other_client, other_server)] = [rig.connect(), rig.connect()];
    for (leaver, mut stayer) in [(client, server), (other_server, other_client)] {
        fill(&leaver);
        fill(&stayer);
        // With unread bytes, this is a reset.
        drop(leaver);
        stayer.set_write_timeout(Some(PATIENCE)).unwrap();
        let written = stayer.write_all(&vec![7; SYSTEM_BUFFERS]).map_err(|it| it.kind());
        if written != Err(io::ErrorKind::ConnectionReset) {
            written.unwrap();
            read_until_reset(&stayer);
        }
    }
}

#[test]
fn an_end_that_writes_on_and_never_reads_learns_of_a_reset() {
    // The link waits for the first to read from its queue, and for the second from its socket.
    let endings: [fn(&Rig, TcpStream); 2] = [
        |_, server| {
            fill(&server);
            set_socket_linger(&server, Some(Duration::ZERO)).unwrap();
        },
        |rig, mut server| {
            rig.link.cut_after(500_000);
            server.write_all(&noise(500_000)).unwrap();
            read_until_reset(&server);
        },
    ];
    for end in endings {
        let rig = Rig::new();
        let (mut client, server) = rig.connect();
        end(&rig, server);
        eventually(PATIENCE, || client.write(b"x").err().ok_or("it can still write".to_owned()));
    }
}

#[test]
fn a_reader_that_stalls_holds_its_sender_back_and_no_other() {
    let rig = Rig::new();
    let (client, server) = rig.connect();
    let sent = fill(&server);
    let (other_client, other_server) = rig.connect();
    assert_passes(b"unhindered", &other_server, &other_client);
    drop(server);
    assert_eq!(read_until_closed(&client).len(), sent);
}

#[test]
fn a_thousand_connections_work_under_the_usual_limit_of_open_files() {
    // The limit is the whole process's.
    const ALONE: &str = "LINK_TEST_IS_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let name = thread::current().name().unwrap().to_owned();
        let output = alone.args(["--exact", &name]).env(ALONE, "1").output().unwrap();
        return assert_mentions(String::from_utf8_lossy(&output.stdout), ["1 passed"]);
    }
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: Some(1024), maximum }).unwrap();
    let rig = Rig::new();
    let pairs: Vec<_> = (0..1000).map(|_| rig.connect()).collect();
    for (number, (client, server)) in pairs.iter().enumerate() {
        assert_passes(&number.to_be_bytes(), client, server);
        assert_passes(&number.to_le_bytes(), server, client);
    }
}

#[test]
fn each_address_of_a_name_is_tried() {
    for address in std::net::ToSocketAddrs::to_socket_addrs("localhost:0").unwrap() {
        // A machine may have the name for IPv6 and not the address.
        let Ok(listener) = TcpListener::bind(address) else { continue };
        let link = link_to(&format!("localhost:{}", listener.local_addr().unwrap().port()));
        let (client, server) = Rig { link: link.clone(), listener }.connect();
        assert_passes(b"found", &client, &server);
    }
}

#[test]
fn a_client_is_reset_while_the_server_is_down() {
    // A link that is cut keeps its port, which a closed listener would not.
    let server = Rig::new();
    server.link.cut();
    let link = link_to(&server.link.url());
    let client = TcpStream::connect((link.host(), link.port()));
    let read = client.and_then(|mut client| client.read(&mut [0]));
    assert_eq!(read.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    server.link.heal();
    assert_passes(b"up now", &dial(&link), &server.accept());
}
