//! Each test is a machine of its own: a network namespace in which it is also the outside world.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rightsize::Wait;

use super::support::{has_busybox, isolated_under, run, supervisor_of};
use crate::support::{
    assert_mentions, assert_omits, eventually, has_program, idle, sh, shell, skip,
};

const WORLD: [u8; 4] = [192, 0, 2, 1];

fn on_an_island(test: impl AsyncFnOnce(&Path) -> Result<()>) {
    if !["unshare", "ip", "pasta"].into_iter().all(has_program) {
        return;
    }
    if File::options().write(true).open("/dev/net/tun").is_err() {
        return skip("`/dev/net/tun` cannot be opened");
    }
    let is_root = run(["id", "-u"]).unwrap().trim() == "0";
    let unshare = ["unshare", if is_root { "-nm" } else { "-rnm" }];
    isolated_under(&unshare, async |scratch| {
        build_world(scratch)?;
        if has_busybox().await? { test(scratch).await } else { Ok(()) }
    });
}

/// A server at `world.test:80`, a name server, and a secret on the loopback.
fn build_world(scratch: &Path) -> Result<()> {
    let settings = scratch.join("resolv.conf");
    fs::write(&settings, "# the test's\nnameserver 127.0.0.1\n")?;
    let script = r#"PATH=/usr/sbin:/usr/bin:/sbin:/bin
        mount --bind "$0" /etc/resolv.conf
        ip link set lo up; ip link add name near up type veth peer name far; ip link set far up
        ip address add 192.0.2.1/24 dev near; ip route add default via 192.0.2.254"#;
    run(["/bin/sh", "-ec", script, settings.to_str().unwrap()])?;
    for (address, words) in [("192.0.2.1:80", "hello"), ("127.0.0.1:81", "secret")] {
        let server = TcpListener::bind(address)?;
        // With a length, since Debian 12's `pasta` can lose the end of a short connection.
        let answer = move |client: TcpStream| {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            write!(&client, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{words}", words.len())
        };
        thread::spawn(move || server.incoming().try_for_each(|client| answer(client?)));
    }
    let (names, mut query) = (UdpSocket::bind("127.0.0.1:53")?, [0; 512]);
    thread::spawn(move || {
        while let Ok((length, client)) = names.recv_from(&mut query) {
            let mut answer = query[..length].to_vec();
            answer[2..4].copy_from_slice(&[0x81, 0x80]);
            if answer.ends_with(b"\x05world\x04test\0\0\x01\0\x01") {
                answer[7] = 1;
                answer.extend(b"\xc0\x0c\0\x01\0\x01\0\0\0\0\0\x04".iter().chain(&WORLD));
            }
            names.send_to(&answer, client).unwrap();
        }
    });
    Ok(())
}

/// The `pasta` processes that a supervisor has started.
fn pastas(supervisor: i32) -> Vec<String> {
    let is_pasta = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        (status.starts_with("Name:\tpas") && status.contains(&format!("PPid:\t{supervisor}\n")))
            .then(|| entry.path().join("cmdline").display().to_string())
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(is_pasta).collect()
}

#[test]
fn the_first_outgoing_connection_starts_pasta_which_dies_with_the_supervisor() {
    on_an_island(async |_| {
        for builder in [idle(), idle().with_network(&rightsize::Network::new())] {
            let container = builder.start().await?;
            let supervisor = supervisor_of(&container);
            assert!(pastas(supervisor).is_empty());
            for _ in 0..2 {
                assert_eq!(sh(&container, "timeout 30 wget -qO- world.test").await?, "hello");
                container.restart().await?;
            }
            sh(&container, "timeout 30 wget -qO- world.test").await?;
            // Left to itself, `pasta` would lead the gateway's address to the machine's loopback.
            let gateway = sh(&container, r"ip route | sed -n 's/0\/21 dev eth0.*/1/p'").await?;
            assert!(gateway.starts_with("10.21"), "{gateway}");
            let secret = sh(
                &container,
                &format!("wget -qO- 127.0.0.1:81 || timeout 1 wget -qO- {gateway}:81"),
            )
            .await;
            assert!(secret.is_err(), "{secret:?}");
            let [pasta] = &pastas(supervisor)[..] else { panic!("there should be one") };
            run(["sh", "-c", &format!("kill -KILL {supervisor}")])?;
            eventually(Duration::from_secs(30), || {
                let is_gone = fs::read(pasta).unwrap_or_default().is_empty();
                is_gone.then_some(()).ok_or("pasta still runs".into())
            });
        }
        Ok(())
    });
}

#[test]
fn a_disabled_network_reaches_nothing_outside() {
    on_an_island(async |_| {
        let container = idle().with_network_disabled().start().await?;
        let by_address = sh(&container, "nc 192.0.2.1 80").await.unwrap_err().to_string();
        let by_name = sh(&container, "nc world.test 80").await.unwrap_err().to_string();
        assert!(by_address.contains("unreachable") && by_name.contains("bad address"));
        Ok(())
    });
}

async fn complaint_after(script: &str) -> String {
    let failing = shell(script).waiting_for(Wait::for_log_message("hello"));
    failing.start().await.unwrap_err().to_string()
}

#[test]
fn without_a_way_out_a_failed_wait_says_so_if_the_container_has_tried() {
    on_an_island(async |_| {
        run(["mount", "-t", "tmpfs", "none", "/dev/net"])?;
        for script in ["nc 192.0.2.1 80", "nc world.test 80"] {
            assert_mentions(complaint_after(script).await, ["outgoing connections: `pasta`"]);
        }
        assert_omits(complaint_after("nc localhost 80").await, ["pasta", "hint"]);
        Ok(())
    });
}

#[test]
fn a_failed_wait_quotes_why_pasta_has_failed() {
    on_an_island(async |scratch| {
        let script = r#"printf '#!/bin/sh\necho it is forbidden >&2; exit 1' >"$0"; chmod +x "$0"
            mount --bind "$0" "$(command -v pasta)""#;
        run(["sh", "-ec", script, scratch.join("pasta").to_str().unwrap()])?;
        let complaint = complaint_after("nc -w 2 192.0.2.1 80").await;
        assert_mentions(complaint, ["`pasta` failed: it is forbidden"]);
        Ok(())
    });
}
