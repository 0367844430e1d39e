use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use anyhow::Result;
use futures_util::future::try_join_all;
use rightsize::{Container, ContainerBuilder, Network};

use super::support::native;
use crate::support::{BUSYBOX, idle, sh};

/// Runs `program` for each connection to `port`.
fn server(port: u16, program: &str) -> ContainerBuilder {
    let command = format!("exec nc -ll -p {port} -e {program}");
    Container::builder(BUSYBOX).with_command(["sh", "-c", &command]).with_exposed_port(port)
}

fn call(container: &Container, port: u16) -> Result<TcpStream> {
    Ok(TcpStream::connect((container.host(), container.mapped_port(port)?))?)
}

#[test]
fn a_published_port_carries_every_byte_and_a_half_close() {
    native(async || {
        let container = server(7, "cat").start().await?;
        let streams = (0..4).map(|_| {
            let mut stream = call(&container, 7)?;
            // One at a time, since this server has a short backlog.
            stream.write_all(b"x").and_then(|()| stream.read_exact(&mut [0]))?;
            Ok(stream)
        });
        let streams = streams.collect::<Result<Vec<_>>>()?;
        thread::scope(|scope| {
            for (mut stream, seed) in streams.iter().zip(0..) {
                scope.spawn(move || {
                    let mut sent = vec![0; 16 << 20];
                    fastrand::Rng::with_seed(seed).fill(&mut sent);
                    let mut echoed = Vec::new();
                    thread::scope(|scope| {
                        let (mut writer, sent) = (stream, &sent);
                        scope.spawn(move || {
                            writer.write_all(sent).and_then(|()| writer.shutdown(Shutdown::Write))
                        });
                        stream.read_to_end(&mut echoed).unwrap();
                    });
                    assert!(echoed == sent);
                });
            }
        });
        Ok(())
    });
}

#[test]
fn a_server_that_exits_still_delivers_its_last_bytes() {
    native(async || {
        let container = (Container::builder(BUSYBOX).with_exposed_port(7))
            .with_command(["nc", "-l", "-p", "7", "-e", "head", "-c", "300000", "/dev/zero"])
            .start()
            .await?;
        assert_eq!(call(&container, 7)?.read_to_end(&mut Vec::new())?, 300_000);
        Ok(())
    });
}

#[test]
fn a_published_ports_client_does_not_come_from_the_loopback() {
    native(async || {
        let container = server(7, "netstat -tn").start().await?;
        let mut connections = String::new();
        call(&container, 7)?.read_to_string(&mut connections)?;
        assert!(
            connections.contains("ESTABLISHED") && !connections.contains("127."),
            "{connections}"
        );
        Ok(())
    });
}

#[test]
fn the_guest_can_bind_the_port_that_it_also_calls_on_the_host() {
    native(async || {
        let host = TcpListener::bind("127.0.0.1:0")?;
        let port = host.local_addr()?.port();
        thread::spawn(move || host.accept()?.0.write_all(b"host"));
        let container = server(port, "echo guest").with_access_to_host(port).start().await?;
        let both = format!("nc host.rightsize.internal {port}; nc localhost {port}");
        assert_eq!(sh(&container, &both).await?, "hostguest");
        Ok(())
    });
}

#[test]
fn a_name_resolves_while_its_member_runs_and_keeps_its_address() {
    native(async || {
        let network = Network::new();
        let client = idle().with_network(&network).start().await?;
        let ask = async || sh(&client, "timeout 30 nc LATE 7").await;
        assert!(ask().await.unwrap_err().to_string().contains("bad address"));
        let late = server(7, "hostname -i").with_network(&network).with_network_alias("late");
        let late = late.start().await?;
        let address = ask().await?;
        assert!(sh(&client, "nslookup late").await?.contains(&address));
        late.restart().await?;
        assert_eq!(ask().await?, address);
        Ok(())
    });
}

#[test]
fn many_members_reach_a_server_with_their_first_instruction() {
    native(async || {
        let network = Network::new();
        let web = Container::builder(BUSYBOX).with_network(&network).with_network_alias("web");
        let web =
            web.with_command(["httpd", "-f", "-h", "/etc"]).with_exposed_port(80).start().await?;
        let client = (Container::builder(BUSYBOX).with_network(&network))
            .with_command(["wget", "-qO-", "http://web/hostname"])
            .waiting_for(rightsize::Wait::for_exit());
        for client in try_join_all((0..30).map(|_| client.clone().start())).await? {
            assert_eq!(client.logs().await?.trim(), web.name());
        }
        Ok(())
    });
}
