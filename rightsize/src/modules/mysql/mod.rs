//! MySQL and MariaDB, and private copies of their database.

mod client;
mod clock;
mod forks;
mod init;
#[cfg(feature = "mariadb")]
pub(super) mod mariadb;
mod memory;
mod migrator;
mod server;
mod settings;
mod survey;
mod template;

use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use self::client::Client;
use self::forks::Forks;
use self::server::{DATABASE, Flavor, PASSWORD, PORT, USER};
use super::scripts::{Dialect, ForkScripts, Scripts, Tool};
use super::support::{address, escaped, fork_name_in};
use super::{Fork, Forkable};
use crate::{BoxError, Checkpoint, Container, ContainerBuilder, Module, Result};

/// A MySQL server. It is ready once it greets a client.
///
/// Its user, password and database are all `test` unless they are set. The user may do anything.
///
/// It needs the feature `mysql`.
///
/// ```
/// use rightsize::modules::{Database, MySql};
///
/// rightsize::containers! {
///     #[shared]
///     Server: MySql = MySql::builder().with_sqlx_migrations("migrations");
///     Db(server: &Server): Database = server.fork();
/// }
/// ```
///
/// Its own settings are those of [`MySqlBuilder`].
///
#[doc = include_str!("server.md")]
#[derive(Clone)]
pub struct MySql {
    client: Client,
    forks: Arc<Forks>,
}

/// Describes a [`MySql`] server.
///
/// It needs the feature `mysql`.
pub type MySqlBuilder = ContainerBuilder<MySqlModule>;

/// The [`Module`] behind [`MySqlBuilder`], and behind MariaDB's builder.
///
/// It needs the feature `mysql`.
#[derive(Clone)]
pub struct MySqlModule<Server = MySql> {
    scripts: Scripts,
    server: PhantomData<Server>,
}

impl MySql {
    /// Describes a server of `mysql:8.4`.
    pub fn builder() -> MySqlBuilder {
        MySqlBuilder::default()
    }

    /// Describes a server with a checkpointed one's data and login.
    pub fn builder_from(checkpoint: &Checkpoint) -> MySqlBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `mysql://user:password@host:port/database`.
    #[doc(alias = "connection_string")]
    pub fn url(&self) -> String {
        self.url_at(&address(self, PORT), self.client.database())
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(self.url_at(&self.internal_addr(PORT)?, self.client.database()))
    }

    /// A private copy of the database, as it was after its init scripts and seeds.
    ///
    #[doc = include_str!("forks.md")]
    pub fn fork(&self) -> Fork {
        Fork::of(self.clone())
    }
}

impl<Server> ContainerBuilder<MySqlModule<Server>>
where
    MySqlModule<Server>: Module,
{
    /// Adds SQL that the image's client runs in the database before any seed. The first error fails
    /// the start.
    ///
    /// `DELIMITER` works in it.
    pub fn with_init_sql(mut self, sql: impl AsRef<str>) -> Self {
        self.module_mut().scripts.add_sql(sql.as_ref());
        self
    }

    /// Like [`with_init_sql`](Self::with_init_sql), for a file or a folder of migrations.
    ///
    #[doc = include_str!("../scripts/init_path.md")]
    pub fn with_init_path(mut self, path: impl AsRef<Path>) -> Self {
        self.module_mut().scripts.add_path(path.as_ref());
        self
    }

    /// Applies a folder of sqlx's migrations as sqlx would, with its table of applied migrations and
    /// what `sqlx.toml` says. An application that migrates itself then finds nothing to do.
    ///
    /// They run in turn with the init scripts, and before any seed.
    ///
    #[doc = include_str!("../scripts/migrations.md")]
    pub fn with_sqlx_migrations(mut self, path: impl AsRef<Path>) -> Self {
        self.module_mut().scripts.add_migrations(Tool::Sqlx, path.as_ref());
        self
    }

    /// Like [`with_sqlx_migrations`](Self::with_sqlx_migrations), for Diesel.
    pub fn with_diesel_migrations(mut self, path: impl AsRef<Path>) -> Self {
        self.module_mut().scripts.add_migrations(Tool::Diesel, path.as_ref());
        self
    }

    /// Names the user, who may be `root`.
    pub fn with_username(self, username: impl AsRef<str>) -> Self {
        self.with_env(USER, username)
    }

    /// Sets the password of the user and of `root`.
    pub fn with_password(self, password: impl AsRef<str>) -> Self {
        self.with_env(PASSWORD, password)
    }

    /// Names the database.
    pub fn with_database(self, database: impl AsRef<str>) -> Self {
        self.with_env(DATABASE, database)
    }
}

impl Flavor for MySql {
    const IMAGE: &str = "mysql:8.4";
    const SERVER: &str = "mysqld";
    const CLIENT: &str = "mysql";
    const SETTINGS: &[&str] = &["--loose-innodb-redo-log-capacity=16M", "--loose-mysqlx=OFF"];
    // What one test has read from `information_schema` would otherwise be told to the fork's next.
    const UNHASHED: &[&str] = &["--loose-information-schema-stats-expiry=0"];
    const DUMP: &[&str] = &["mysqldump", "--set-gtid-purged=OFF"];

    fn wrap(server: MySql) -> Self {
        server
    }
}

impl<Server: Flavor> Module for MySqlModule<Server> {
    type Handle = Server;

    fn defaults(&self) -> ContainerBuilder {
        server::defaults::<Server>(&self.scripts).with_report_start(": ready for connections.")
    }

    fn handle(&self, container: Container) -> Server {
        let client = Client::of::<Server>(&container);
        Server::wrap(MySql { forks: Arc::new(Forks::new(client.clone())), client })
    }

    fn load(&self) -> Result<Self> {
        Ok(Self { scripts: self.scripts.load()?, server: PhantomData })
    }

    fn identity(&self) -> Result<Option<String>> {
        Ok(Some(format!("mysql {} {}", template::FORMAT, self.scripts.digest()?)))
    }

    async fn initialize(&self, server: &Server) -> Result<(), BoxError> {
        settings::check_files::<Server>(server).await?;
        let client = Client::of::<Server>(server);
        client.empower_user().await?;
        init::run_all(&client, &self.scripts).await
    }

    async fn finish(&self, server: &Server) -> Result<(), BoxError> {
        let client = Client::of::<Server>(server);
        forks::discard_used(&client).await?;
        memory::save_statistics(&client).await?;
        template::freeze(&client, Server::DUMP).await?;
        Ok(survey::prepare(&client).await?)
    }
}

impl Forkable for MySql {
    fn port(&self) -> u16 {
        PORT
    }

    fn url_at(&self, address: &str, database: &str) -> String {
        let ((user, password), account) = (self.client.login(), self.forks.account_of(database));
        let user = account.as_deref().unwrap_or(user);
        format!("mysql://{}:{}@{address}/{}", escaped(user), escaped(password), escaped(database))
    }

    async fn create_fork(&self) -> Result<String, BoxError> {
        Ok(self.forks.create().await?)
    }

    async fn remove_fork(&self, name: &str) -> Result<(), BoxError> {
        Ok(self.forks.remove(name).await?)
    }

    async fn take_back_fork(&self, name: &str) -> Result<(), BoxError> {
        Ok(self.forks.take_back(name).await?)
    }

    async fn execute_in(&self, fork: &str, sql: &str) -> Result<(), BoxError> {
        init::run_in_fork(self.client.in_fork(fork), ForkScripts::new(Dialect::MySql).of_text(sql)?)
            .await
    }

    async fn execute_path_in(&self, fork: &str, path: &Path) -> Result<(), BoxError> {
        init::run_in_fork(
            self.client.in_fork(fork),
            ForkScripts::new(Dialect::MySql).of_path(path)?,
        )
        .await
    }

    fn fork_in_log(line: &str) -> Option<&str> {
        fork_name_in(line)
    }

    fn client_command(&self, address: &str, fork: &str) -> Option<String> {
        self.client.in_fork(fork).command_line(address)
    }
}

impl Deref for MySql {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.client.container
    }
}

impl<Server> Default for MySqlModule<Server> {
    fn default() -> Self {
        Self { scripts: Scripts::new(Dialect::MySql), server: PhantomData }
    }
}

impl Debug for MySql {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("MySql").field(&self.client.container).finish()
    }
}

impl<Server> Debug for MySqlModule<Server> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MySqlModule").finish_non_exhaustive()
    }
}
