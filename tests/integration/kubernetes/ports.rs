//! Ports that are forwarded through the API server.

use futures_util::future::try_join_all;
use rightsize::Wait;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::cluster::Namespace;
use super::*;
use crate::support::{assert_mentions, shell};

fn echo() -> ContainerBuilder {
    shell("nc -ll -p 7 -e cat").with_exposed_port(7)
}

async fn connect(container: &Container, port: u16) -> Outcome<TcpStream> {
    Ok(TcpStream::connect((container.host(), container.mapped_port(port)?)).await?)
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_hundred_connections_are_open_at_once() -> Outcome {
    let redis = rightsize::modules::Redis::builder().start().await?;
    let ping = async |mut stream: TcpStream| {
        let mut answer = [0; 7];
        stream.write_all(b"PING\r\n").await?;
        stream.read_exact(&mut answer).await?;
        assert_eq!(&answer, b"+PONG\r\n");
        Outcome::Ok(stream)
    };
    let open =
        try_join_all((0..100).map(async |_| ping(connect(&redis, 6379).await?).await)).await?;
    try_join_all(open.into_iter().map(ping)).await.map(drop)
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn megabytes_flow_both_ways_and_the_answer_outlasts_a_half_close() -> Outcome {
    let server = echo().start().await?;
    let (mut reader, mut writer) = connect(&server, 7).await?.into_split();
    let (sent, mut received): (Vec<u8>, _) =
        ((0..=250).cycle().take(8 << 20).collect(), Vec::new());
    let send = async { writer.write_all(&sent).await.and(writer.shutdown().await) };
    tokio::try_join!(send, reader.read_to_end(&mut received))?;
    assert!(received == sent, "{} bytes came back", received.len());
    Ok(())
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_long_port_wait_takes_one_call_and_is_not_fooled_by_the_forwarder() -> Outcome {
    let late = shell("sleep 5; touch /listens; httpd -f").with_exposed_port(80).start().await?;
    let about_it = Namespace::usual().calls().into_iter();
    let about_it = about_it.filter(|call| call["objectRef"]["name"] == late.name());
    let calls: Vec<_> = about_it.map(|call| call["requestURI"].to_string()).collect();
    assert_eq!(calls.iter().filter(|uri| uri.contains("/exec?")).count(), 1, "{calls:#?}");
    assert!(calls.len() < 10, "{calls:#?}");
    assert_eq!(sh(&late, "ls /listens").await?, "/listens");
    Ok(())
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_server_on_the_pods_loopback_is_not_ready() -> Outcome {
    let shy = shell("httpd -p 127.0.0.1:80; echo up; sleep 3600").with_exposed_port(80);
    let shy = shy.waiting_for(Wait::for_log_message("up")).start().await?;
    let waited = shy.wait_for(Wait::for_listening_port().within(Duration::from_secs(10))).await;
    assert_mentions(failure(waited), &["loopback only"]);
    Ok(())
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_stop_ends_the_connections_and_frees_the_port() -> Outcome {
    let server = echo().start().await?;
    let (mut stream, port) = (connect(&server, 7).await?, server.mapped_port(7)?);
    stream.write_u8(1).await?;
    assert_eq!(stream.read_u8().await?, 1);
    server.stop().await?;
    assert!(stream.read_u8().await.is_err());
    assert!(TcpStream::connect(("127.0.0.1", port)).await.is_err());
    Ok(())
}
