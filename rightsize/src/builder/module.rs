use std::ops::Deref;

use crate::{BoxError, Container, ContainerBuilder, Result};

/// A kind of server: its defaults, its own set-up, and a handle that knows how to address it.
///
/// A module gets every method of [`ContainerBuilder`], and with them seeds, sharing, reuse and warm
/// starts.
///
/// ```no_run
/// use rightsize::{Container, ContainerBuilder, Module, Wait};
///
/// #[derive(Clone)]
/// struct NginxModule;
///
/// struct Nginx(Container);
///
/// impl Module for NginxModule {
///     type Handle = Nginx;
///
///     fn defaults(&self) -> ContainerBuilder {
///         Container::builder("nginx:1.27").with_exposed_port(80).waiting_for(Wait::for_http("/"))
///     }
///
///     fn handle(&self, container: Container) -> Nginx {
///         Nginx(container)
///     }
/// }
///
/// impl std::ops::Deref for Nginx {
///     type Target = Container;
///
///     fn deref(&self) -> &Container {
///         &self.0
///     }
/// }
///
/// # async fn example() -> rightsize::Result<()> {
/// let nginx: Nginx = ContainerBuilder::for_module(NginxModule).with_env("TZ", "UTC").start().await?;
/// # Ok(())
/// # }
/// ```
///
/// A start calls the methods in this order: [`load`](Self::load), [`defaults`](Self::defaults),
/// [`identity`](Self::identity), [`initialize`](Self::initialize), the seeds,
/// [`finish`](Self::finish) and [`started`](Self::started). A warm start skips `initialize`, and
/// `finish` too unless a seed has no key. `defaults` and `identity` are called again whenever a key
/// is needed.
///
/// A seed in `defaults` runs before the user's. The module's seed key covers only its own seeds,
/// and the user's only theirs.
///
/// # Building on another module
///
/// The defaults of a built-in module bring its builder's hooks along. Pass the other methods on
/// yourself, or the server is not set up. The new builder lacks the methods of `PostgresBuilder`,
/// so a trait gives it options.
///
/// ```
/// use rightsize::modules::{Postgres, PostgresModule};
/// use rightsize::{BoxError, Container, ContainerBuilder, Module, Result};
///
/// #[derive(Clone, Default)]
/// pub struct PgVectorModule(PostgresModule);
///
/// impl Module for PgVectorModule {
///     type Handle = Postgres;
///
///     fn defaults(&self) -> ContainerBuilder {
///         self.0.defaults().with_image("pgvector/pgvector:pg17")
///     }
///
///     fn handle(&self, container: Container) -> Postgres {
///         self.0.handle(container)
///     }
///
///     fn load(&self) -> Result<Self> {
///         self.0.load().map(Self)
///     }
///
///     fn identity(&self) -> Result<Option<String>> {
///         Ok(self.0.identity()?.map(|inner| format!("{inner}, with vector")))
///     }
///
///     async fn initialize(&self, postgres: &Postgres) -> Result<(), BoxError> {
///         self.0.initialize(postgres).await?;
///         let psql = ["psql", "--username=test", "-c", "create extension vector"];
///         postgres.exec(psql).await?.check()?;
///         Ok(())
///     }
///
///     async fn finish(&self, postgres: &Postgres) -> Result<(), BoxError> {
///         self.0.finish(postgres).await
///     }
///
///     async fn started(&self, postgres: &Postgres) -> Result<(), BoxError> {
///         self.0.started(postgres).await
///     }
/// }
///
/// pub trait PgVectorOptions {
///     fn with_init_path(self, path: &str) -> Self;
/// }
///
/// impl PgVectorOptions for ContainerBuilder<PgVectorModule> {
///     fn with_init_path(mut self, path: &str) -> Self {
///         let inner = &mut self.module_mut().0;
///         let mut builder = ContainerBuilder::for_module(inner.clone()).with_init_path(path);
///         *inner = builder.module_mut().clone();
///         self
///     }
/// }
/// ```
pub trait Module: Clone + Send + Sync + 'static {
    /// What `start` gives. It derefs to [`Container`].
    type Handle: AsContainer + Send + Sync + 'static;

    /// The image, ports, variables and waits. Users' settings replace single values and add to
    /// lists.
    fn defaults(&self) -> ContainerBuilder;

    /// Wraps a ready container. It is called more than once, so it should be cheap.
    fn handle(&self, container: Container) -> Self::Handle;

    /// A copy that holds the content of the files that the set-up needs.
    ///
    /// A start calls it once and uses the copy, so what [`identity`](Self::identity) has hashed is
    /// what [`initialize`](Self::initialize) runs, even if a file is edited meanwhile.
    fn load(&self) -> Result<Self> {
        Ok(self.clone())
    }

    /// Text that changes whenever [`initialize`](Self::initialize) or [`finish`](Self::finish)
    /// would do something else. It goes into the keys of sharing, reuse and warm starts.
    fn identity(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Sets a new server up, before the seeds.
    fn initialize(&self, _handle: &Self::Handle) -> impl Future<Output = Result<(), BoxError>> {
        async { Ok(()) }
    }

    /// Completes a new server's set-up, after the seeds.
    fn finish(&self, _handle: &Self::Handle) -> impl Future<Output = Result<(), BoxError>> {
        async { Ok(()) }
    }

    /// Runs last in every new container, whether it was set up or has started warm.
    fn started(&self, _handle: &Self::Handle) -> impl Future<Output = Result<(), BoxError>> {
        async { Ok(()) }
    }
}

/// The [`Module`] of an ordinary container: no defaults, and [`Container`] as its handle.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Plain;

impl Module for Plain {
    type Handle = Container;

    fn defaults(&self) -> ContainerBuilder {
        ContainerBuilder::default()
    }

    fn handle(&self, container: Container) -> Container {
        container
    }
}

/// A [`Container`], or anything that derefs to one.
#[diagnostic::on_unimplemented(message = "`{Self}` must implement `Deref<Target = Container>`")]
pub trait AsContainer {
    #[doc(hidden)]
    fn as_container(&self) -> &Container;
}

impl AsContainer for Container {
    fn as_container(&self) -> &Container {
        self
    }
}

impl<T: Deref<Target = Container>> AsContainer for T {
    fn as_container(&self) -> &Container {
        self
    }
}
