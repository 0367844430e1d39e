use std::ops::Deref;

use super::server::Flavor;
use super::{MySql, MySqlModule};
use crate::modules::Fork;
use crate::{Checkpoint, Container, ContainerBuilder, Result};

/// A MariaDB server. It is ready once it greets a client.
///
/// Its user, password and database are all `test` unless they are set. The user may do anything.
///
/// It needs the feature `mariadb`.
///
/// ```
/// use rightsize::modules::{Database, MariaDb};
///
/// rightsize::containers! {
///     #[shared]
///     Server: MariaDb = MariaDb::builder().with_diesel_migrations("migrations");
///     Db(server: &Server): Database = server.fork();
/// }
/// ```
///
/// Its settings, warm starts and [forks](MySql::fork) are like those of [`MySql`].
#[derive(Clone, Debug)]
pub struct MariaDb(MySql);

/// Describes a [`MariaDb`] server.
///
/// It needs the feature `mariadb`.
pub type MariaDbBuilder = ContainerBuilder<MySqlModule<MariaDb>>;

impl MariaDb {
    /// Describes a server of `mariadb:11.8`.
    pub fn builder() -> MariaDbBuilder {
        MariaDbBuilder::default()
    }

    /// Describes a server with a checkpointed one's data and login.
    pub fn builder_from(checkpoint: &Checkpoint) -> MariaDbBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `mysql://user:password@host:port/database`.
    #[doc(alias = "connection_string")]
    pub fn url(&self) -> String {
        self.0.url()
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        self.0.internal_url()
    }

    /// A private copy of the database, as it was after its init scripts and seeds.
    pub fn fork(&self) -> Fork {
        self.0.fork()
    }
}

impl Flavor for MariaDb {
    const IMAGE: &str = "mariadb:11.8";
    const SERVER: &str = "mariadbd";
    const CLIENT: &str = "mariadb";
    const SETTINGS: &[&str] = &["--innodb-log-file-size=16M", "--debug-no-sync"];
    const DUMP: &[&str] = &["mariadb-dump"];

    fn wrap(server: MySql) -> Self {
        Self(server)
    }
}

impl Deref for MariaDb {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}
