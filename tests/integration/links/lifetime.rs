//! How a link starts and ends.

use std::net::TcpListener;

use rightsize::{Container, Error, Link, Resource};

use super::support::*;
use crate::support::{BUSYBOX, assert_mentions, assert_omits};

#[test]
fn its_urls_lead_through_it_and_its_debug_output_has_no_password() {
    let builder = Link::to("postgres://me:secret@127.0.0.1:7001/app?sslmode=disable");
    let link = rightsize::block_on(builder.clone().start()).unwrap();
    let at = |host| format!("postgres://me:secret@{host}:{}/app?sslmode=disable", link.port());
    assert_eq!(link.url(), at(link.host()));
    assert_eq!(link.internal_url(), at("host.rightsize.internal"));
    assert_omits(format!("{link:?} {builder:?}"), ["secret"]);
}

#[test]
fn dropping_the_last_clone_resets_its_connections_even_during_a_hold() {
    let rig = Rig::new();
    let (client, server) = rig.connect();
    let last = rig.link.clone();
    drop(rig);
    assert_passes(b"still there", &client, &server);
    last.hold();
    let newcomer = dial(&last);
    drop(last);
    assert_eq!([&client, &server, &newcomer].map(read_until_reset), [b""; 3]);
}

#[test]
fn a_fixtures_end_stops_every_clone() {
    let rig = Rig::new();
    let (client, server) = rig.connect();
    assert_passes(b"hello", &client, &server);
    rightsize::block_on(<rightsize::LinkBuilder as Resource>::stop(&rig.link)).unwrap();
    rig.link.heal();
    assert_eq!([&client, &server].map(read_until_reset), [b""; 2]);
}

#[test]
fn a_cut_link_keeps_its_port() {
    let rig = Rig::new();
    rig.link.cut();
    // Without `SO_REUSEADDR`, as a client's own port is bound.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    assert!(socket.bind(([127, 0, 0, 1], rig.link.port()).into()).is_err());
    rig.link.heal();
    assert!(TcpListener::bind((rig.link.host(), rig.link.port())).is_err());
}

#[tokio::test]
async fn a_reused_container_cannot_have_one() {
    let link = Link::to("127.0.0.1:7001").start().await.unwrap();
    let error =
        Container::builder(BUSYBOX).with_link(&link).with_reuse().start().await.unwrap_err();
    assert!(matches!(error, Error::InvalidInput { .. }), "{error:?}");
    assert_mentions(error, ["link", "with_reuse"]);
}
