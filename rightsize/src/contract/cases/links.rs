//! Links, as far as a backend has a part in them: at a published port, and from a container.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::prelude::*;
use crate::Link;

pub(super) async fn a_link_leads_to_a_published_port_until_it_is_cut() -> Outcome {
    let server = web("up").start().await?;
    let link = Link::to(format!("{}:{}", server.host(), server.mapped_port(80)?)).start().await?;
    let through_link = async || get_from(link.host(), link.port()).await;
    assert_eq!(through_link().await?, "up");
    link.cut();
    assert!(through_link().await.is_err());
    assert_eq!(get(&server, 80).await?, "up");
    link.heal();
    assert_eq!(through_link().await?, "up");
    Ok(())
}

pub(super) async fn a_container_reaches_a_server_through_a_link() -> Outcome {
    let server = web("up").start().await?;
    let url = format!("http://{}:{}/", server.host(), server.mapped_port(80)?);
    let link = Link::to(url).start().await?;
    let started = idle().with_link(&link).start().await;
    if !capabilities().await?.host_access {
        return refused(started);
    }
    let (client, fetch) = (started?, format!("wget -qO- {}", link.internal_url()));
    assert_eq!(client.sh(&fetch).await?, "up");
    link.cut();
    assert!(!client.succeeds(&fetch).await?);
    link.heal();
    assert_eq!(client.sh(&fetch).await?, "up");
    Ok(())
}

pub(super) async fn a_cut_ends_a_containers_connection_after_the_allowed_bytes() -> Outcome {
    require!(host_access);
    let server = TcpListener::bind("127.0.0.1:0").await?;
    let link = Link::to(server.local_addr()?.to_string()).start().await?;
    let client = idle().with_link(&link).start().await?;
    link.cut_after(5);
    let serve = async {
        let (mut stream, _) = server.accept().await?;
        stream.read_u8().await?;
        stream.write_all(b"first second").await?;
        Outcome::Ok(stream)
    };
    let address = link.internal_url().replace(':', " ");
    let call = format!("nc {address} -e sh -c 'echo; cat >/reply' || :; cat /reply");
    assert_eq!(try_join!(client.sh(&call), serve)?.0, "first");
    Ok(())
}
