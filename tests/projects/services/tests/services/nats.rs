use anyhow::{Context, Result};
use async_nats::jetstream;
use futures_util::StreamExt;
use rightsize::Network;
use rightsize::modules::Nats;

use crate::{assert_reachable, new_seed_key};

#[rightsize::test]
async fn it_delivers_a_message() -> Result<()> {
    let network = Network::new();
    let nats = Nats::builder().with_network(&network).start().await?;
    let client = async_nats::connect(nats.url()).await?;
    let mut orders = client.subscribe("orders.*").await?;
    client.publish("orders.new", "tea".into()).await?;
    assert_eq!(orders.next().await.context("the server has left")?.payload, "tea");
    assert_reachable(&network, &nats.url(), &nats.internal_url()?).await
}

#[rightsize::test]
async fn a_keyed_seed_fills_a_stream_once() -> Result<()> {
    let key = new_seed_key();
    for order in ["tea", "coffee"] {
        let seed = move |nats: Nats| async move {
            let streams = jetstream::new(async_nats::connect(nats.url()).await?);
            streams.create_stream("orders").await?;
            streams.publish("orders", order.into()).await?.await?;
            Ok(())
        };
        let nats = Nats::builder().seed(seed).with_seed_key(&key).start().await?;
        let streams = jetstream::new(async_nats::connect(nats.url()).await?);
        assert_eq!(streams.get_stream("orders").await?.get_raw_message(1).await?.payload, "tea");
    }
    Ok(())
}
