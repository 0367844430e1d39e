use std::ops::Deref;

use super::support::{address, answering, ask, cache_if_seeded};
use crate::{Checkpoint, Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "nats:2.10-alpine";
const PORT: u16 = 4222;
const DATA: &str = "/data";
const COMMAND: [&str; 3] = ["--jetstream", "--store_dir", DATA];

/// A NATS server with JetStream. It is ready once it greets a client with `INFO`.
#[derive(Clone, Debug)]
pub struct Nats(Container);

/// Describes a [`Nats`] server.
pub type NatsBuilder = ContainerBuilder<NatsModule>;

/// The [`Module`] behind [`NatsBuilder`].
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
    }

    fn handle(&self, container: Container) -> Nats {
        Nats(container)
    }
}
