//! Values that cannot work, and calls that would act on the wrong thing.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::Result;
use rightsize::{Container, ContainerBuilder, Error, Signal, Wait, containers};
use socket2::SockRef;

use crate::support::{assert_mentions, assert_omits, free_port, idle, not_applicable, sh, shell};

type Setting = fn(ContainerBuilder) -> ContainerBuilder;

#[rightsize::test]
async fn a_value_that_makes_no_sense_is_refused_on_every_backend() {
    let cases: [(Setting, &str); 6] = [
        (|it| it.with_label("dev.rightsize.run_id", "x"), "cannot be the key of a label"),
        (|it| it.with_hosts_entry("a:b", [127, 0, 0, 1]), "`a:b` is not a host name"),
        (|it| it.with_shm_size_mb(1 << 40), "not bytes"),
        (|it| it.with_ulimit("nofile", -1, 9), "above its hard one"),
        (|it| it.with_tmpfs("/a").with_volume("v", "/a/"), "`/a` has a volume"),
        (|it| it.with_fixed_port(0, 80), "0 is not a port"),
    ];
    for (set, complaint) in cases {
        let error = set(idle()).start().await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[rightsize::test]
async fn a_fixed_port_is_used_or_named_as_taken() -> Result<()> {
    let port = free_port(10_000..11_000);
    let holder = TcpListener::bind(("127.0.0.1", port))?;
    let server = idle().with_command(["httpd", "-f"]).with_fixed_port(port, 80);
    let error = server.clone().start().await.unwrap_err().to_string();
    assert!(error.contains(&format!("host port {port} is taken")), "{error}");

    // A process that another test is just starting holds a copy of the socket.
    let _ = SockRef::from(&holder).shutdown(Shutdown::Read);
    drop(holder);
    let server = server.start().await?;
    assert_eq!(server.mapped_port(80)?, port);
    TcpStream::connect((server.host(), port))?;
    Ok(())
}

containers! {
    #[shared]
    Shared: Container = idle();
}

#[rightsize::test]
async fn a_shared_container_is_neither_signalled_nor_frozen_for_a_checkpoint(
    shared: &Shared,
) -> Result<()> {
    assert!(matches!(shared.signal(Signal::Kill).await, Err(Error::Shared { .. })));
    assert!(matches!(shared.checkpoint().await, Err(Error::Shared { .. })));
    assert!(shared.is_running().await?);
    Ok(())
}

#[rightsize::test]
async fn resuming_a_paused_container_thaws_it() -> Result<()> {
    if !rightsize::capabilities().await?.pause {
        not_applicable("the backend cannot pause");
        return Ok(());
    }
    let guest = idle().start().await?;
    guest.pause().await?;
    guest.resume().await?;
    assert_eq!(sh(&guest, "echo awake").await?, "awake");
    Ok(())
}

#[rightsize::test]
async fn logs_that_have_lost_their_start_say_so() -> Result<()> {
    let lines = r#"yes "$(head -c 9999 /dev/zero | tr '\0' x)" | head -n 1800; echo end"#;
    let logs = shell(lines).waiting_for(Wait::for_exit()).start().await?.logs().await?;
    let (notice, rest) = logs.split_once('\n').unwrap();
    assert_mentions(notice, ["earlier output is cut off", "16 MiB"]);
    assert!(logs.len() <= 16 << 20 && rest.lines().all(|line| line.len() == 9999 || line == "end"));
    Ok(())
}

#[rightsize::test]
async fn a_failed_wait_shows_no_argument_or_query() {
    let waits =
        [Wait::for_command(["false", "--password=secret"]), Wait::for_http("/up?key=secret")];
    for (wait, shown) in waits.into_iter().zip(["`false`", "`GET /up?"]) {
        let builder = idle().with_exposed_port(80).with_startup_timeout(Duration::from_millis(1));
        let error = builder.waiting_for(wait.clone()).start().await.unwrap_err();
        assert_mentions(&error, [shown]);
        assert_omits(format!("{error} {wait:?}"), ["secret"]);
    }
}
