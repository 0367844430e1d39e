//! Resets on the way from the host to a container. msb passes none on, so the contract does not ask it.

use std::time::Duration;

use anyhow::Result;
use rightsize::{Container, Link};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio::try_join;

use crate::support::{idle, sh};

async fn rig() -> Result<(TcpListener, Link, Container)> {
    let server = TcpListener::bind("127.0.0.1:0").await?;
    let link = Link::to(server.local_addr()?.to_string()).start().await?;
    let client = idle().with_link(&link).start().await?;
    Ok((server, link, client))
}

/// Runs a script whose input and output are a connection to the link, and gives its errors.
async fn converse(client: &Container, link: &Link, script: &str) -> Result<String> {
    let address = link.internal_url().replace(':', " ");
    let call = format!("nc {address} -e sh -c '{script}' 2>&1 || :");
    timeout(Duration::from_secs(60), sh(client, &call)).await?
}

/// After a close, a reply that ends with its connection would look whole.
#[tokio::test]
async fn a_cut_reaches_a_container_as_a_reset() -> Result<()> {
    let (server, link, client) = rig().await?;
    link.cut_after(5);
    let serve = async {
        let (mut stream, _) = server.accept().await?;
        stream.read_u8().await?;
        Ok(stream.write_all(b"first second").await?)
    };
    // Unlike `nc` itself, `dd` reports a failed read.
    let (output, ()) = try_join!(converse(&client, &link, "echo; dd bs=1 >&2"), serve)?;
    assert!(output.starts_with("firstdd: ") && output.contains("reset"), "{output}");

    let output = converse(&client, &link, "dd bs=1 >&2").await?;
    assert!(output.contains("reset"), "a connection during the cut gave: {output}");
    Ok(())
}

#[tokio::test]
async fn a_cut_ends_the_writes_of_a_container_that_does_not_read() -> Result<()> {
    let (server, link, client) = rig().await?;
    for writer in ["cat /dev/zero", "(while echo x; do sleep 0.1; done)"] {
        let fill_and_cut = async {
            let (mut stream, _) = server.accept().await?;
            let (chunk, stall) = (vec![0; 1 << 20], Duration::from_millis(500));
            while let Ok(written) = timeout(stall, stream.write(&chunk)).await {
                written?;
            }
            link.cut();
            Ok(())
        };
        let script = format!("{writer}; echo freed >&2");
        let (output, ()) = try_join!(converse(&client, &link, &script), fill_and_cut)?;
        assert!(output.ends_with("freed"), "{output}");
        link.heal();
    }
    Ok(())
}
