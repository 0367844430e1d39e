use anyhow::{Context, Result};
use lapin::options::QueueDeclareOptions;
use lapin::{BasicProperties, Connection};
use rightsize::Network;
use rightsize::modules::RabbitMq;

use crate::{assert_reachable, choose_tls_provider, new_seed_key};

const PERSISTENT: u8 = 2;

pub(crate) async fn send(rabbit: &RabbitMq, order: &str) -> Result<()> {
    let connection = Connection::connect(&rabbit.url(), Default::default()).await?;
    let channel = connection.create_channel().await?;
    channel.confirm_select(Default::default()).await?;
    channel
        .queue_declare("orders".into(), QueueDeclareOptions::durable(), Default::default())
        .await?;
    let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
    let sent = channel.basic_publish(
        "".into(),
        "orders".into(),
        Default::default(),
        order.as_bytes(),
        properties,
    );
    sent.await?.await?;
    Ok(())
}

async fn receive(rabbit: &RabbitMq) -> Result<String> {
    let connection = Connection::connect(&rabbit.url(), Default::default()).await?;
    let channel = connection.create_channel().await?;
    let message = channel.basic_get("orders".into(), Default::default()).await?;
    Ok(String::from_utf8(message.context("the queue is empty")?.delivery.data)?)
}

#[rightsize::test]
async fn it_takes_any_login_and_serves_its_api() -> Result<()> {
    let (network, user, password) = (Network::new(), "ann@shop", "p:a/s%s #1");
    let builder = RabbitMq::builder().with_username(user).with_password(password);
    let rabbit = builder.with_vhost("shop/eu").with_network(&network).start().await?;

    choose_tls_provider();
    let request = reqwest::Client::new().get(format!("{}/api/whoami", rabbit.management_url()));
    let answer = request.basic_auth(user, Some(password)).send().await?.text().await?;
    assert!(answer.contains("administrator"), "{answer}");

    send(&rabbit, "tea").await?;
    assert_eq!(receive(&rabbit).await?, "tea");
    assert_reachable(&network, &rabbit.url(), &rabbit.internal_url()?).await
}

#[rightsize::test]
async fn a_keyed_seed_fills_a_queue_once() -> Result<()> {
    let key = new_seed_key();
    for order in ["tea", "coffee"] {
        let seed = move |rabbit| async move { Ok(send(&rabbit, order).await?) };
        let rabbit = RabbitMq::builder().seed(seed).with_seed_key(&key).start().await?;
        assert_eq!(receive(&rabbit).await?, "tea");
    }
    Ok(())
}
