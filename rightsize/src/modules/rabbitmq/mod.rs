mod memory;

use std::io;
use std::ops::Deref;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::support::{address, answering, cache_if_seeded, escaped, variable};
use crate::{Checkpoint, Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "rabbitmq:4.2-management-alpine";
const PORT: u16 = 5672;
const MANAGEMENT_PORT: u16 = 15672;
const DATA: &str = "/var/lib/rabbitmq";
const USER: &str = "RABBITMQ_DEFAULT_USER";
const PASSWORD: &str = "RABBITMQ_DEFAULT_PASS";
const VHOST: &str = "RABBITMQ_DEFAULT_VHOST";

/// A RabbitMQ server. It is ready once it begins the handshake of AMQP 0-9-1.
///
/// Its user and password are `guest` unless they are set.
///
/// It needs the feature `rabbitmq`.
///
/// ```
/// use rightsize::modules::RabbitMq;
///
/// rightsize::containers! {
///     Broker: RabbitMq = RabbitMq::builder().with_vhost("shop");
/// }
/// ```
///
/// With a [keyed seed](crate::ContainerBuilder::with_seed_key) and its default command it [starts
/// warm](crate::ContainerBuilder::with_warm_start), if its management API gives the same
/// definitions and queue lengths after a halt, and no queue is set to expire.
#[derive(Clone, Debug)]
pub struct RabbitMq(Container);

/// Describes a [`RabbitMq`] server.
///
/// It needs the feature `rabbitmq`.
pub type RabbitMqBuilder = ContainerBuilder<RabbitMqModule>;

/// The [`Module`] behind [`RabbitMqBuilder`].
///
/// It needs the feature `rabbitmq`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RabbitMqModule;

impl RabbitMq {
    /// Describes a server of `rabbitmq:4.2-management-alpine`.
    pub fn builder() -> RabbitMqBuilder {
        RabbitMqBuilder::default()
    }

    /// Describes a server with a checkpointed one's durable queues and login.
    pub fn builder_from(checkpoint: &Checkpoint) -> RabbitMqBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `amqp://user:password@host:port/vhost`.
    #[doc(alias = "amqp_url")]
    pub fn url(&self) -> String {
        self.url_at(&address(self, PORT))
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(self.url_at(&self.internal_addr(PORT)?))
    }

    /// The root of the management pages and their API: `http://host:port`.
    pub fn management_url(&self) -> String {
        format!("http://{}", address(self, MANAGEMENT_PORT))
    }

    fn url_at(&self, address: &str) -> String {
        let [user, password, vhost] = [USER, PASSWORD, VHOST].map(|it| escaped(variable(self, it)));
        format!("amqp://{user}:{password}@{address}/{vhost}")
    }
}

impl RabbitMqBuilder {
    /// Names the administrator.
    pub fn with_username(self, username: impl AsRef<str>) -> Self {
        self.with_env(USER, username)
    }

    /// Sets the administrator's password.
    pub fn with_password(self, password: impl AsRef<str>) -> Self {
        self.with_env(PASSWORD, password)
    }

    /// Names the virtual host, which is `/` otherwise.
    pub fn with_vhost(self, vhost: impl AsRef<str>) -> Self {
        self.with_env(VHOST, vhost)
    }
}

impl Deref for RabbitMq {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Module for RabbitMqModule {
    type Handle = RabbitMq;

    fn defaults(&self) -> ContainerBuilder {
        Container::builder(IMAGE)
            .with_exposed_port(PORT)
            .with_exposed_port(MANAGEMENT_PORT)
            .with_env(USER, "guest")
            .with_default_password(PASSWORD, "guest")
            .with_env(VHOST, "/")
            // Data belongs to a node's name, which would otherwise change with the container's.
            .with_env("RABBITMQ_NODENAME", "rabbit@localhost")
            .waiting_for(answering("RabbitMQ to speak AMQP", PORT, |_, stream| greet(stream)))
            .with_adjustment(|builder| Ok(cache_if_seeded(builder, &[], DATA)))
            .with_warm_start_check(memory::describe)
    }

    fn handle(&self, container: Container) -> RabbitMq {
        RabbitMq(container)
    }
}

/// The server takes clients last of all, when its plugins run.
async fn greet(mut stream: TcpStream) -> io::Result<()> {
    stream.write_all(b"AMQP\0\0\x09\x01").await?;
    let mut frame = [0; 11];
    stream.read_exact(&mut frame).await?;
    match frame {
        // A method on channel 0, its size, and the numbers of `connection.start`.
        [1, 0, 0, .., 0, 10, 0, 10] => Ok(()),
        _ => Err(io::Error::other("the answer is not AMQP")),
    }
}
