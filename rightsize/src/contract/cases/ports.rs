//! Published ports, and the way back to this machine.

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream, UdpSocket};

use super::prelude::*;

pub(super) async fn an_exposed_port_answers_on_loopback() -> Outcome {
    let container = web("up").start().await?;
    assert_eq!(container.host(), "127.0.0.1");
    assert_eq!(get(&container, 80).await?, "up");
    // A port that is bound to every address would answer here too.
    let elsewhere = TcpStream::connect(("127.0.0.2", container.mapped_port(80)?));
    let elsewhere = tokio::time::timeout(Duration::from_secs(1), elsewhere).await;
    assert!(!matches!(elsewhere, Ok(Ok(_))), "the port is bound beyond 127.0.0.1");
    Ok(())
}

pub(super) async fn each_mapped_port_leads_to_its_own_server() -> Outcome {
    let start = |name: &str| {
        let serve = format!("mkdir /$p; printf {name}$p >/$p/index.html; httpd -p $p -h /$p");
        let script = format!("for p in 80 81; do {serve}; done; {IDLE}");
        shell(&script).with_exposed_port(81).with_exposed_port(80).start()
    };
    let (a, b) = try_join!(start("a"), start("b"))?;
    let pages = try_join!(get(&a, 80), get(&a, 81), get(&b, 80), get(&b, 81))?;
    assert_eq!(<[_; 4]>::from(pages), ["a80", "a81", "b80", "b81"]);
    Ok(())
}

pub(super) async fn an_unexposed_port_is_a_typed_error() -> Outcome {
    let container = web("up").start().await?;
    assert_mentions(assert_fails!(container.mapped_port(8081), PortNotExposed), ["8081"]);
    assert_fails!(container.mapped_udp_port(80), PortNotExposed);
    Ok(())
}

pub(super) async fn a_lost_race_for_a_host_port_is_retried() -> Outcome {
    spy::rerun().await?;
    spy::script().port_races = 2;
    let container = web("up").start().await?;
    assert_eq!(get(&container, 80).await?, "up");
    let mut attempts = spy::script().created.clone();
    assert!(attempts.len() >= 3, "two lost races took {} attempts", attempts.len());
    attempts.pop();
    for lost in attempts {
        assert_ne!(lost.ports[0].host, container.mapped_port(80)?);
        backend::assert_gone(&lost.name).await?;
    }
    Ok(())
}

pub(super) async fn five_lost_races_are_an_error() -> Outcome {
    spy::rerun().await?;
    for _ in 0..6 {
        spy::script().fail("create", FailureKind::PortInUse, "the port is taken");
    }
    assert_mentions(failure(web("up").start().await), ["the port is taken"]);
    assert_eq!(spy::script().created.len(), 5);
    Ok(())
}

pub(super) async fn the_mapped_port_is_known_before_start() -> Outcome {
    let builder = web("up").with_mapped_ports(|builder, ports| {
        let port = ports.tcp(80).expect("port 80 is exposed");
        builder.with_env("ADVERTISED", format!("{}:{port}", ports.host()))
    });
    let container = builder.start().await?;
    let address = format!("{}:{}", container.host(), container.mapped_port(80)?);
    assert_eq!(container.sh("echo $ADVERTISED").await?, address);
    Ok(())
}

pub(super) async fn a_udp_port_delivers_datagrams() -> Outcome {
    let started = idle().with_exposed_udp_port(5353).start().await;
    if !capabilities().await?.udp {
        return refused(started);
    }
    let container = started?;
    let address = (container.host(), container.mapped_udp_port(5353)?);
    // Not every busybox has a UDP server, but its kernel counts datagrams that nobody took.
    let unclaimed = || container.sh("awk '/^Udp: [0-9]/ { print $3 }' /proc/net/snmp");
    let before = unclaimed().await?;
    eventually("a datagram arrives", async || {
        UdpSocket::bind("127.0.0.1:0").await?.send_to(b"ping", address).await?;
        Ok(unclaimed().await? != before)
    })
    .await
}

pub(super) async fn a_container_reaches_a_server_on_the_hosts_loopback() -> Outcome {
    let server = TcpListener::bind("127.0.0.1:0").await?;
    let port = server.local_addr()?.port();
    let started = idle().with_access_to_host(port).start().await;
    if !capabilities().await?.host_access {
        return refused(started);
    }
    let container = started?;
    let serve = async { Outcome::Ok(server.accept().await?.0.write_all(b"from the host").await?) };
    // The pipe keeps `nc` from ending the connection before the answer.
    let call = format!("sleep 1 | nc host.rightsize.internal {port}");
    assert_eq!(try_join!(container.sh(&call), serve)?.0, "from the host");
    Ok(())
}
