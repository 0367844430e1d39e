//! Describing a container. Nothing is checked or done until it is started.

mod module;

// The API docs list their methods in this order.
mod setters;

mod storage;

mod seeds;

mod engine_options;

mod getters;
mod hooks;

use std::collections::BTreeSet;
use std::fmt::{self, Debug};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

pub use self::module::{AsContainer, Module, Plain};
use crate::context::Connection;
use crate::start::{self, Hook, Located, ModuleHooks, Request};
use crate::{BoxError, Checkpoint, Container, Image, Result, Wait, cleanup, host};

/// A container that has yet to start. [`Container::builder`] gives one.
///
/// `M` is its [`Module`], which decides the defaults and the handle that `start` gives.
///
/// ```no_run
/// use rightsize::{Container, Wait};
///
/// # async fn example() -> rightsize::Result<()> {
/// let web = Container::builder("nginx:1.27")
///     .with_env("TZ", "UTC")
///     .with_exposed_port(80)
///     .waiting_for(Wait::for_http("/"))
///     .start()
///     .await?;
/// # Ok(()) }
/// ```
///
/// No setter fails: [`start`](Self::start) checks the settings before any work. One that the
/// backend cannot honour is [`Error::Unsupported`](crate::Error::Unsupported), unless its method
/// says otherwise. The *workload* is the container's main process, and a *guest path* is an
/// absolute path within the container.
#[derive(Clone, Default)]
#[doc(alias = "ContainerRequest", alias = "ImageExt")]
#[must_use = "nothing runs until `start` is awaited, or a fixture starts it"]
pub struct ContainerBuilder<M = Plain> {
    request: Request,
    module: M,
    /// They join the request at the start, so that a seed's handle has options set after it.
    seeds: Vec<Located<ModuleHook<M>>>,
    /// Whether the last seed key came before any seed, and so covers those to come.
    is_key_open: bool,
    /// Its settings join the request at the start too, under those that are made on the builder.
    checkpoint: Option<Checkpoint>,
    /// The variables that `without_env` has named, which no later `with_defaults` brings back.
    taken_back: BTreeSet<String>,
}

/// A [`Hook`] that has yet to be given its module.
type ModuleHook<M> =
    Arc<dyn Fn(M, Container) -> LocalBoxFuture<'static, Result<(), BoxError>> + Send + Sync>;

impl Container {
    /// Describes a container of `image`, which is a name such as `redis:7-alpine` or an [`Image`].
    #[doc(alias = "GenericImage")]
    pub fn builder(image: impl Into<Image>) -> ContainerBuilder {
        ContainerBuilder::default().with_image(image)
    }

    /// Describes a container with a checkpoint's files and settings, on new host ports.
    ///
    /// It inherits the variables, entrypoint, command, user, directory, exposed ports and memory
    /// limit. What you set on the builder wins over those. Give it its waits, mounts and network
    /// again.
    pub fn builder_from(checkpoint: &Checkpoint) -> ContainerBuilder {
        ContainerBuilder::default().with_checkpoint(checkpoint)
    }
}

impl ContainerBuilder {
    fn from_request(request: Request) -> Self {
        Self { request, ..Self::default() }
    }
}

impl<M> ContainerBuilder<M> {
    /// Lays another builder's settings under this one's, which replace single values and add to lists.
    #[doc(hidden)]
    pub fn with_defaults(mut self, defaults: ContainerBuilder) -> Self {
        let defaults = self.taken_back.iter().fold(defaults, ContainerBuilder::without_env);
        let defaults = defaults.own_request();
        self.is_key_open &= !defaults.has_unkeyed_seed();
        self.request = self.request.over(defaults);
        self
    }
}

/// # Starting it
impl<M: Module> ContainerBuilder<M> {
    /// Describes a container of a module. Its settings go on top of the module's defaults.
    pub fn for_module(module: M) -> Self {
        Self {
            request: Request::default(),
            module,
            seeds: Vec::new(),
            is_key_open: false,
            checkpoint: None,
            taken_back: BTreeSet::new(),
        }
    }

    /// The module, for methods that set its own options.
    pub fn module_mut(&mut self) -> &mut M {
        &mut self.module
    }

    /// The hash that decides which container [`with_reuse`](Self::with_reuse) adopts. It has a
    /// module's default password, which a remote engine's hash does not.
    ///
    /// It is the SHA-256 of a JSON object with no whitespace. The other rightsize libraries compute
    /// the same for the keys that they have.
    ///
    /// | keys, in order | present |
    /// |---|---|
    /// | `image` (as written), `env` (sorted), `command`, `exposedPorts` (ascending), `memoryLimitMb`, `copies` | always |
    /// | `diskLimitMb`, `tmpfsRootMb`, `networkDisabled`, `exposedUdpPorts` | when set |
    /// | `entrypoint`, `user`, `workdir`, `mounts`, `seedKey`, `tmpfs`, `hostAccess`, `module`, `platform`, `fixedPorts`, `engineOptions`, `fixedUdpPorts`, `anonymousVolumes` | when set; ours alone |
    ///
    /// Copies, directories and images made from files are hashed by content. Waits, aliases, the
    /// backend and what `with_mapped_ports` and `with_image_adjustment` set are not hashed.
    pub fn reuse_hash(&self) -> Result<String> {
        self.complete_request(None)?.reuse_hash()
    }

    /// Starts the container, and returns once its waits have passed and its seeds have run.
    ///
    /// If it fails or is cancelled, nothing is left behind.
    ///
    /// It is tried up to five times if a host port turns out to be taken, or if the backend's
    /// failure is [transient](crate::FailureKind::Transient). Nothing else is retried.
    pub async fn start(mut self) -> Result<M::Handle> {
        self.module = self.module.load()?;
        let (connection, request) = self.connect().await?;
        // A debug build would keep several copies of this large future on its caller's stack.
        let container = Box::pin(start::start(connection, request, self.module_hooks())).await?;
        Ok(self.module.handle(container))
    }

    /// Checks the settings and pulls or builds the image, as [`start`](Self::start) would, and starts nothing.
    pub async fn prepare(&self) -> Result<()> {
        let (connection, request) = self.connect().await?;
        Box::pin(start::prepare(connection, request, self.module_hooks())).await
    }

    /// The backend, and the request as it is for that.
    async fn connect(&self) -> Result<(&'static Connection, Request)> {
        let connection = cleanup::connect().await?;
        let secret = connection.backend.publishes_to_all().then(host::users_secret).transpose()?;
        Ok((connection, self.complete_request(secret.as_deref())?))
    }

    /// The user's settings over the module's defaults, as the module has then adjusted them.
    /// `secret` replaces the default passwords.
    pub(crate) fn complete_request(&self, secret: Option<&str>) -> Result<Request> {
        let merged = self.own_request().over(self.module.defaults().own_request());
        let module_identity = self.module.identity()?;
        let mut request = merged.with_secret(secret).adjusted()?.with_secret(secret);
        request.spec.caching.module_identity = module_identity;
        let user_asked_for_warm_start = !self.request.spec.caching.warm_directories.is_empty();
        request.may_await_set_up_output =
            !user_asked_for_warm_start && self.request.waits.iter().any(Wait::reads_output);
        Ok(request)
    }

    /// With its module's files read once and for all. If they cannot be, each use says so.
    pub(crate) fn loaded(self) -> Self {
        Self { module: self.module.load().unwrap_or(self.module), ..self }
    }

    /// What has been set on this builder alone.
    fn own_request(&self) -> Request {
        let mut request = self.request.clone();
        if let Some(checkpoint) = &self.checkpoint {
            checkpoint.fill_in(&mut request.spec);
        }
        request.seeds.extend(self.seeds.iter().cloned().map(|seed| seed.map(|it| self.bind(it))));
        request
    }

    fn module_hooks(&self) -> ModuleHooks {
        let module = self.module.clone();
        ModuleHooks {
            type_name: std::any::type_name::<M>(),
            identity: Arc::new(move || module.identity()),
            initialize: self.bind(Arc::new(|module, container| {
                async move { module.initialize(&module.handle(container)).await }.boxed_local()
            })),
            finish: self.bind(Arc::new(|module, container| {
                async move { module.finish(&module.handle(container)).await }.boxed_local()
            })),
            started: self.bind(Arc::new(|module, container| {
                async move { module.started(&module.handle(container)).await }.boxed_local()
            })),
        }
    }

    fn bind(&self, hook: ModuleHook<M>) -> Hook {
        let module = self.module.clone();
        Arc::new(move |container| hook(module.clone(), container))
    }

    /// The handle for a container that this builder describes, and another process has started.
    pub(crate) fn handle(&self, container: Container) -> M::Handle {
        self.module.handle(container)
    }
}

/// Variables and arguments may be secrets, so only the image shows.
impl<M> Debug for ContainerBuilder<M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = formatter.debug_struct("ContainerBuilder");
        builder.field("image", &self.request.spec.image.image).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_calls_does_not_change_the_hash() {
        let mut settings: [fn(ContainerBuilder) -> ContainerBuilder; 8] = [
            |it| it.with_env("B", "2"),
            |it| it.with_env("A", "1"),
            |it| it.with_exposed_port(443),
            |it| it.with_exposed_port(80),
            |it| it.with_copy_content("b", "/b"),
            |it| it.with_copy_content("a", "/a"),
            |it| it.with_tmpfs("/y"),
            |it| it.with_tmpfs("/x"),
        ];
        let mut rng = fastrand::Rng::with_seed(3);
        let mut hash = || {
            rng.shuffle(&mut settings);
            settings.iter().fold(Container::builder("x"), |it, set| set(it)).reuse_hash().unwrap()
        };
        let first = hash();
        assert!((0..50).all(|_| hash() == first));
    }
}
