mod election;
mod memory;
mod replica_set;
mod wire;

use std::ops::Deref;

use super::support::{address, answering, cache_if_seeded, or_env};
use crate::{Checkpoint, Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "mongo:8.0";
const PORT: u16 = 27017;

const COMMAND: [&str; 4] = [
    "mongod",
    "--replSet=rs0",
    // It would go on serving for 15 s after its stop signal.
    "--setParameter=shutdownTimeoutMillisForSignaledShutdown=0",
    // It would begin with 200 MB of empty journal.
    "--wiredTigerEngineConfigString=log=(file_max=8MB,prealloc=false)",
];

/// A MongoDB server. It is ready once it says that it takes writes.
///
/// It is a replica set of one, so transactions and change streams work.
///
/// It needs the feature `mongodb`.
///
/// ```
/// use rightsize::modules::MongoDb;
///
/// rightsize::containers! {
///     Documents: MongoDb = MongoDb::builder();
/// }
/// ```
///
/// It wants no login. `with_command(["mongod"])` gives a standalone server, which the image's
/// `MONGO_INITDB_ROOT_*` variables need; `url()` does not include those. A command with a
/// `--replSet` has its set initiated too.
///
/// Scripts in `/docker-entrypoint-initdb.d` run before the replica set exists, and can write.
/// `GLIBC_TUNABLES=glibc.pthread.rseq=1` is set, so that MongoDB 8.0 runs on Linux 6.19 and later.
///
/// With a [keyed seed](crate::ContainerBuilder::with_seed_key) and its default command it [starts
/// warm](crate::ContainerBuilder::with_warm_start), if the seeds have used only commands on
/// collections, indexes and users.
#[derive(Clone, Debug)]
#[doc(alias = "Mongo")]
pub struct MongoDb(Container);

/// Describes a [`MongoDb`] server.
///
/// It needs the feature `mongodb`.
pub type MongoDbBuilder = ContainerBuilder<MongoDbModule>;

/// The [`Module`] behind [`MongoDbBuilder`].
///
/// It needs the feature `mongodb`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MongoDbModule;

impl MongoDb {
    /// Describes a server of `mongo:8.0`.
    pub fn builder() -> MongoDbBuilder {
        MongoDbBuilder::default()
    }

    /// Describes a server with a checkpointed one's data.
    pub fn builder_from(checkpoint: &Checkpoint) -> MongoDbBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `mongodb://host:port/test?directConnection=true`.
    #[doc(alias = "connection_string")]
    pub fn url(&self) -> String {
        url_at(&address(self, PORT))
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(url_at(&self.internal_addr(PORT)?))
    }
}

impl Deref for MongoDb {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Module for MongoDbModule {
    type Handle = MongoDb;

    fn defaults(&self) -> ContainerBuilder {
        Container::builder(IMAGE)
            .with_command(COMMAND)
            .with_exposed_port(PORT)
            .waiting_for(answering("MongoDB to take writes", PORT, election::ensure_primary))
            .with_adjustment(|builder| Ok(cache_if_seeded(builder, &COMMAND, "/data/db")))
            .with_image_adjustment(|builder| {
                // With the image's own value, the server refuses to run on Linux 6.19 and later.
                let builder = or_env(builder, "GLIBC_TUNABLES", "glibc.pthread.rseq=1");
                Ok(replica_set::name_in_a_file(builder))
            })
            .with_warm_start_check(memory::describe)
    }

    fn handle(&self, container: Container) -> MongoDb {
        MongoDb(container)
    }
}

/// A client that is not told to connect directly goes to the name that the member has for itself.
fn url_at(address: &str) -> String {
    format!("mongodb://{address}/test?directConnection=true")
}
