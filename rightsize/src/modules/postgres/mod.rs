//! PostgreSQL, and private copies of its database.

mod batch;
mod client;
mod clock;
mod control;
mod databases;
mod ending;
mod forks;
mod init;
mod migrator;
mod outside;
mod psql;
mod queries;
mod recycling;
mod removal;
mod scram;
mod server;
mod sessions;
mod settings;
mod template;

use std::fmt::{self, Debug};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use self::client::Login;
use self::forks::Forks;
use self::sessions::Sessions;
use super::scripts::{Dialect, ForkScripts, Scripts, Tool};
use super::support::{escaped, fork_name_in, pasteable};
use super::{Fork, Forkable};
use crate::{BoxError, Checkpoint, Container, ContainerBuilder, Module, Result};

const PORT: u16 = 5432;
const USER: &str = "POSTGRES_USER";
const PASSWORD: &str = "POSTGRES_PASSWORD";
const DATABASE: &str = "POSTGRES_DB";

/// The server's own "ready to accept connections" would not do, since it also follows a crash.
const END_OF_SET_UP: &str = "rightsize has set the server up";

/// A PostgreSQL server. It is ready once it asks a client to log in.
///
/// Its user, password and database are all `test` unless they are set.
///
/// It needs the feature `postgres`, which is on by default.
///
/// ```
/// use rightsize::modules::{Database, Postgres};
///
/// rightsize::containers! {
///     #[shared]
///     Pg: Postgres = Postgres::builder().with_sqlx_migrations("migrations");
///     Db(pg: &Pg): Database = pg.fork();
/// }
/// ```
///
/// Its own settings are those of [`PostgresBuilder`].
///
#[doc = include_str!("server.md")]
#[derive(Clone)]
pub struct Postgres {
    container: Container,
    forks: Arc<Forks>,
    sessions: Sessions,
    scripts: Arc<ForkScripts>,
}

/// Describes a [`Postgres`] server.
///
/// It needs the feature `postgres`.
pub type PostgresBuilder = ContainerBuilder<PostgresModule>;

/// The [`Module`] behind [`PostgresBuilder`].
///
/// It needs the feature `postgres`.
#[derive(Clone)]
pub struct PostgresModule {
    scripts: Scripts,
}

impl Postgres {
    /// Describes a server of `postgres:15-alpine`.
    pub fn builder() -> PostgresBuilder {
        PostgresBuilder::default()
    }

    /// Describes a server with a checkpointed one's data and login.
    pub fn builder_from(checkpoint: &Checkpoint) -> PostgresBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The URL for the test: `postgres://user:password@host:port/database`.
    #[doc(alias = "connection_string")]
    pub fn url(&self) -> String {
        self.url_at(&self.login().address, &self.login().database)
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(self.url_at(&self.internal_addr(PORT)?, &self.login().database))
    }

    /// A private copy of the database, as it was after its init scripts and seeds.
    ///
    #[doc = include_str!("forks.md")]
    pub fn fork(&self) -> Fork {
        Fork::of(self.clone())
    }

    fn login(&self) -> &Login {
        &self.forks.control.login
    }
}

impl Forkable for Postgres {
    fn port(&self) -> u16 {
        PORT
    }

    fn url_at(&self, address: &str, database: &str) -> String {
        let Login { user, password, .. } = self.login();
        format!(
            "postgres://{}:{}@{address}/{}",
            escaped(user),
            escaped(password),
            escaped(database)
        )
    }

    async fn create_fork(&self) -> Result<String, BoxError> {
        self.forks.create().await
    }

    async fn remove_fork(&self, name: &str) -> Result<(), BoxError> {
        self.sessions.close(name).await;
        self.forks.take_back(name.to_owned()).await;
        Ok(())
    }

    async fn execute_in(&self, fork: &str, sql: &str) -> Result<(), BoxError> {
        self.sessions.run(self, fork, self.scripts.of_text(sql)?).await
    }

    async fn execute_path_in(&self, fork: &str, path: &Path) -> Result<(), BoxError> {
        self.sessions.run(self, fork, self.scripts.of_path(path)?).await
    }

    fn fork_in_log(line: &str) -> Option<&str> {
        fork_name_in(line)
    }

    fn client_command(&self, address: &str, fork: &str) -> Option<String> {
        Some(format!("psql {}", pasteable(&self.url_at(address, fork))))
    }
}

impl PostgresBuilder {
    /// Adds SQL that `psql` runs in the database before any seed. The first error fails the start.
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

    /// Names the superuser.
    pub fn with_username(self, username: impl AsRef<str>) -> Self {
        self.with_env(USER, username)
    }

    /// Sets the superuser's password.
    pub fn with_password(self, password: impl AsRef<str>) -> Self {
        self.with_env(PASSWORD, password)
    }

    /// Names the database.
    #[doc(alias = "with_db_name")]
    pub fn with_database(self, database: impl AsRef<str>) -> Self {
        self.with_env(DATABASE, database)
    }
}

impl Module for PostgresModule {
    type Handle = Postgres;

    fn defaults(&self) -> ContainerBuilder {
        server::defaults(&self.scripts).with_report_start(END_OF_SET_UP)
    }

    fn handle(&self, container: Container) -> Postgres {
        let forks = Arc::new(Forks::new(Login::of(&container)));
        let scripts = Arc::new(ForkScripts::new(Dialect::Postgres));
        Postgres { container, forks, sessions: Sessions::default(), scripts }
    }

    fn load(&self) -> Result<Self> {
        Ok(Self { scripts: self.scripts.load()? })
    }

    fn identity(&self) -> Result<Option<String>> {
        Ok(Some(format!("postgres {} {}", template::FORMAT, self.scripts.digest()?)))
    }

    async fn initialize(&self, postgres: &Postgres) -> Result<(), BoxError> {
        server::prepare(postgres).await?;
        init::run_all(postgres, &self.scripts).await?;
        if !self.scripts.is_empty() {
            // `finish` does it again, but is not cached if a seed has no key.
            template::set_hint_bits(&postgres.forks.control).await;
        }
        settings::apply(postgres).await
    }

    async fn finish(&self, postgres: &Postgres) -> Result<(), BoxError> {
        settings::apply(postgres).await?;
        template::finish(&postgres.forks.control).await
    }

    async fn started(&self, postgres: &Postgres) -> Result<(), BoxError> {
        let control = &postgres.forks.control;
        template::provide(control).await?;
        // The settings keep it to one line. Without that line, a report is only longer.
        let log = format!(
            "set local log_error_verbosity = terse; set local log_min_error_statement = panic;
             do $$ begin raise log '{END_OF_SET_UP}'; end $$"
        );
        let _ = control.query(&log).await;
        Ok(())
    }
}

impl Deref for Postgres {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.container
    }
}

impl Default for PostgresModule {
    fn default() -> Self {
        Self { scripts: Scripts::new(Dialect::Postgres) }
    }
}

impl Debug for Postgres {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Postgres").field(&self.container).finish()
    }
}

impl Debug for PostgresModule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PostgresModule").finish_non_exhaustive()
    }
}
