//! A `peer` is an image of one binary, with no shell and no `nc`.

use std::io::Write;
use std::net::TcpListener;
use std::{fs, thread};

use anyhow::Result;
use rightsize::{Container, ContainerBuilder, Image, Network, Wait};

use super::support::{microsandbox, outcome, run_test};
use crate::support::{idle, sh, shell, unique};

fn peer(network: &Network) -> ContainerBuilder {
    Container::builder(Image::from_binary(env!("CARGO_BIN_EXE_peer"))).with_network(network)
}

/// It answers with `word`. Its port 7001 is not exposed.
fn server(network: &Network, alias: &str, word: &str) -> ContainerBuilder {
    let server = peer(network).with_network_alias(alias).with_command(["serve", word]);
    server.with_exposed_port(7000).with_exposed_udp_port(7000)
}

/// What `peer` prints when it is run in a container, or else its error.
async fn ask(container: &Container, arguments: &str) -> Result<Result<String, String>> {
    let output = container.exec(["peer"].into_iter().chain(arguments.split(' '))).await?;
    Ok(match output.exit_code() {
        0 => Ok(output.stdout().trim().to_owned()),
        _ => Err(output.stderr().to_owned()),
    })
}

#[test]
fn members_start_in_any_order_and_aliases_change_hands() {
    microsandbox(async || {
        let network = Network::new();
        let early = server(&network, "early", "one").start().await?;
        assert!(ask(&early, "dial 1 late:7000").await?.unwrap_err().contains("failed to lookup"));

        let late = server(&network, "Late", "two").start().await?;
        assert_eq!(ask(&early, "dial 1 late:7000").await?.unwrap(), "two");
        assert_eq!(ask(&late, "dial 1 EARLY:7000").await?.unwrap(), "one");
        assert_eq!(ask(&early, "datagram late:7000").await?.unwrap(), "two");

        late.stop().await?;
        let _successor = server(&network, "late", "three").start().await?;
        assert_eq!(ask(&early, "dial 1 late:7000").await?.unwrap(), "three");
        Ok(())
    });
}

#[test]
fn the_first_instruction_holds_300_connections_to_two_aliases_on_one_port() {
    microsandbox(async || {
        let network = Network::new();
        let _one = server(&network, "one", "first").start().await?;
        let _two = server(&network, "two", "second").start().await?;
        let client = peer(&network).with_command(["dial", "150", "one:7000", "two:7000"]);
        let client = client.waiting_for(Wait::for_exit()).start().await?;
        assert_eq!(client.logs().await?, "first\nsecond\n");
        assert_eq!(client.wait_for_exit().await?, 0);
        Ok(())
    });
}

#[test]
fn a_port_that_is_not_exposed_answers_members_and_no_other_network() {
    microsandbox(async || {
        let (ours, theirs) = (Network::new(), Network::new());
        let db = server(&ours, "db", "ours").start().await?;
        assert_eq!(ask(&db, "dial 20 db:7001").await?.unwrap(), "ours");
        assert!(ask(&db, "dial 1 db:7002").await?.unwrap_err().contains("refused"));

        // 198.18.0.1 is what `db` has become for its own network.
        let stranger = server(&theirs, "other", "theirs").start().await?;
        assert_eq!(ask(&db, "dial 1 198.18.0.1:7000").await?.unwrap(), "ours");
        for address in ["198.18.0.1:7000", "db:7000", &db.internal_addr(7000)?] {
            assert!(ask(&stranger, &format!("dial 1 {address}")).await?.is_err(), "{address}");
        }
        Ok(())
    });
}

#[test]
fn an_exposed_port_refuses_members_until_its_server_listens() {
    microsandbox(async || {
        let db = shell("echo ready; exec sleep 6000").waiting_for(Wait::for_log_message("ready"));
        let db = db.with_network(&Network::new()).with_network_alias("db").with_exposed_port(80);
        let db = db.start().await?;
        let assert_refused = async || {
            let error = sh(&db, "nc db 80").await.unwrap_err().to_string();
            assert!(error.contains("refused"), "{error}");
        };
        assert_refused().await;
        let serve = "mkdir /site; echo up >/site/index.html; httpd -h /site";
        assert_eq!(sh(&db, &format!("{serve}; wget -qO- http://db/")).await?, "up");
        db.restart().await?;
        assert_refused().await;
        Ok(())
    });
}

#[test]
fn the_host_answers_at_its_granted_port_alone_even_with_the_network_disabled() {
    microsandbox(async || {
        let [granted, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, other_port] = [&granted, &other].map(|it| it.local_addr().unwrap().port());
        thread::spawn(move || granted.accept()?.0.write_all(b"from the host"));
        let container = idle().with_network_disabled().with_access_to_host(port).start().await?;
        let call = |host, port| format!("sleep 1 | nc {host}.internal {port}");
        assert_eq!(sh(&container, &call("host.rightsize", port)).await?, "from the host");
        for host in ["host.rightsize", "host.microsandbox"] {
            let _ = sh(&container, &call(host, other_port)).await;
            other.set_nonblocking(true)?;
            assert!(other.accept().is_err(), "`{host}` leads to a port that was not granted");
        }
        Ok(())
    });
}

#[test]
fn a_restored_container_joins_a_network() {
    microsandbox(async || {
        let source = idle().start().await?;
        sh(&source, "mkdir /site; printf kept >/site/index.html").await?;
        let (checkpoint, network) = (source.checkpoint().await?, Network::new());
        source.stop().await?;
        let restored =
            Container::builder_from(&checkpoint).with_command(["httpd", "-f", "-h", "/site"]);
        let restored =
            restored.with_network(&network).with_network_alias("site").with_exposed_port(80);
        assert_eq!(sh(&restored.start().await?, "wget -qO- http://site/").await?, "kept");
        Ok(())
    });
}

#[test]
fn a_containers_traffic_outlives_the_process_that_started_it() {
    microsandbox(async || {
        let note = std::env::temp_dir().join(unique("names"));
        let mut starter = run_test("microsandbox::networking::leaves_two_members");
        let (passed, said) = outcome(starter.env("RIGHTSIZE_REAPER", "off").env("NOTE", &note));
        assert!(passed, "{said}");
        let names = fs::read_to_string(&note)?;
        fs::remove_file(note)?;
        let [network, client, server] = names.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{names}")
        };

        let driver = rightsize_backends::Driver::all().find(|it| it.name() == "microsandbox");
        let backend = driver.unwrap().connect().await?;
        let mut dial = rightsize_backends::ExecSpec::default();
        dial.command = ["peer", "dial", "1", "db:7000"].map(String::from).into();
        let mut output = rightsize_backends::Captured::default();
        let code = backend.exec(client, &dial, &mut output).await;
        assert!(backend.remove(client).await? & backend.remove(server).await?);
        assert!(backend.remove_network(network).await?);
        assert_eq!((code?, &output.stdout[..]), (0, &b"still here\n"[..]));
        Ok(())
    });
}

#[test]
#[ignore = "another test runs it"]
fn leaves_two_members() {
    microsandbox(async || {
        let network = Network::new();
        let client = server(&network, "client", "").start().await?;
        let server = server(&network, "db", "still here").start().await?;
        fs::write(
            std::env::var("NOTE")?,
            [network.name(), client.name(), server.name()].join(" "),
        )?;
        std::mem::forget((network, client, server));
        Ok(())
    });
}
