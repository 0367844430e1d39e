use std::ops::Deref;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::support::{address, answering, ask, cache_if_seeded, connect};
use crate::{BoxError, Checkpoint, Container, ContainerBuilder, Module, Result, Signal};

const IMAGE: &str = "nats:2.10-alpine";
const PORT: u16 = 4222;
const DATA: &str = "/data";
const COMMAND: [&str; 3] = ["--jetstream", "--store_dir", DATA];

/// A NATS server with JetStream. It is ready once it greets a client with `INFO`.
///
/// It needs the feature `nats`.
///
/// ```
/// use rightsize::modules::Nats;
///
/// rightsize::containers! {
///     Bus: Nats = Nats::builder();
/// }
/// ```
///
/// With a [keyed seed](crate::ContainerBuilder::with_seed_key) and its default command it [starts
/// warm](crate::ContainerBuilder::with_warm_start), if every stream is in files and has no maximum
/// age, and every consumer is durable.
#[derive(Clone, Debug)]
pub struct Nats(Container);

/// Describes a [`Nats`] server.
///
/// It needs the feature `nats`.
pub type NatsBuilder = ContainerBuilder<NatsModule>;

/// The [`Module`] behind [`NatsBuilder`].
///
/// It needs the feature `nats`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NatsModule;

impl Nats {
    /// Describes a server of `nats:2.10-alpine`.
    pub fn builder() -> NatsBuilder {
        NatsBuilder::default()
    }

    /// Describes a server with a checkpointed one's streams.
    pub fn builder_from(checkpoint: &Checkpoint) -> NatsBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `nats://host:port`.
    pub fn url(&self) -> String {
        format!("nats://{}", address(self, PORT))
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(format!("nats://{}", self.internal_addr(PORT)?))
    }
}

impl Deref for Nats {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Module for NatsModule {
    type Handle = Nats;

    fn defaults(&self) -> ContainerBuilder {
        let wait = answering("NATS to send `INFO`", PORT, |_, stream| ask(stream, "", &["INFO "]));
        Container::builder(IMAGE)
            .with_command(COMMAND)
            .with_exposed_port(PORT)
            .waiting_for(wait)
            .with_adjustment(|builder| Ok(cache_if_seeded(builder, &COMMAND, DATA)))
            .with_warm_start_check(describe)
            // On `SIGTERM` it exits with 1, however well it has saved.
            .with_warm_start_signal(Signal::Interrupt)
    }

    fn handle(&self, container: Container) -> Nats {
        Nats(container)
    }
}

/// Its streams and their consumers. Fails unless all are in files and keep what they have.
async fn describe(server: Container) -> Result<String, BoxError> {
    let mut description = String::new();
    for stream in list(&server, "STREAM.LIST", "streams").await? {
        let (config, state) = (&stream["config"], &stream["state"]);
        let name = config["name"].as_str().unwrap_or_default();
        if config["storage"] != "file" || config["max_age"] != 0 || config["allow_msg_ttl"] == true
        {
            return Err(format!("stream `{name}` is in memory, or its messages expire").into());
        }
        description += &format!("{name} {} {}\n", state["messages"], state["last_seq"]);
        for consumer in list(&server, &format!("CONSUMER.LIST.{name}"), "consumers").await? {
            let (config, pending) = (&consumer["config"], &consumer["num_pending"]);
            if config["durable_name"].is_null() || config["mem_storage"] == true {
                return Err(format!("a consumer of stream `{name}` is not durable").into());
            }
            description +=
                &format!("{} {pending} {}\n", consumer["name"], consumer["num_ack_pending"]);
        }
    }
    Ok(description)
}

/// Asks JetStream's API for a list, which must fit one answer.
async fn list(server: &Container, subject: &str, field: &str) -> Result<Vec<Value>, BoxError> {
    let mut stream = connect(&address(server, PORT)).await?;
    let request = format!(
        "CONNECT {{\"verbose\":false}}\r\nSUB answer 1\r\nPUB $JS.API.{subject} answer 0\r\n\r\n"
    );
    stream.write_all(request.as_bytes()).await?;
    let mut lines = BufReader::new(stream).lines();
    while let Some(line) = lines.next_line().await? {
        // The answer's own line. The others start with a verb.
        if let Ok(answer) = serde_json::from_str::<Value>(&line) {
            let items = answer[field].as_array().cloned().unwrap_or_default();
            let is_whole = answer["total"] == items.len();
            return is_whole.then_some(items).ok_or(format!("it has too many {field}").into());
        }
    }
    Err("it does not list its streams".into())
}
