//! Describing a container. Nothing is checked or done until it is started.

mod blueprint;
pub(crate) mod engine_options;
mod hash;
mod module;
mod resource;
mod setters;
mod validate;

use std::fmt::{self, Debug};
use std::sync::Arc;

use futures_util::FutureExt;

pub(crate) use self::blueprint::Blueprint;
pub use self::module::{AsContainer, Module, Plain};
pub(crate) use self::validate::{check_env, check_words};
use crate::start::{self, Recipe, Step};
use crate::{BoxError, Result};

/// A container that has yet to start. [`Container::builder`](crate::Container::builder) gives one.
///
/// `M` is its [`Module`], which decides the defaults and the handle that `start` gives.
#[derive(Clone, Default)]
#[doc(alias = "ContainerRequest", alias = "ImageExt")]
#[must_use = "nothing runs until `start` is awaited, or a fixture starts it"]
pub struct ContainerBuilder<M = Plain> {
    pub(crate) blueprint: Blueprint,
    module: M,
    seeds: Vec<Seed<M>>,
}

/// Takes the module as well, so that a seed sees settings made after it.
type Seed<M> = Arc<dyn Fn(&M, crate::Container) -> start::Work + Send + Sync>;

impl<M: Module> ContainerBuilder<M> {
    /// Describes a container of a module. Its settings go on top of the module's defaults.
    pub fn for_module(module: M) -> Self {
        Self { blueprint: Blueprint::default(), module, seeds: Vec::new() }
    }

    /// The module, for methods that set its own options.
    pub fn module_mut(&mut self) -> &mut M {
        &mut self.module
    }

    /// Fills the container once it is ready and before `start` returns, as migrations do.
    ///
    /// Seeds run in order, and never on adoption or restart. A failure removes the container.
    /// Seeded state outlives the run only under a [key](Self::with_seed_key).
    #[doc(alias = "exec_after_start", alias = "with_post_start")]
    pub fn seed<F, Fut>(mut self, seed: F) -> Self
    where
        F: FnOnce(M::Handle) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), BoxError>> + 'static,
    {
        self.seeds.push(Arc::new(move |module, it| seed.clone()(module.handle(it)).boxed_local()));
        self
    }

    /// The hash that decides which container [`with_reuse`](Self::with_reuse) adopts.
    pub fn reuse_hash(&self) -> Result<String> {
        self.complete_blueprint()?.hash()
    }

    /// Starts the container, and returns once its waits have passed and its seeds have run.
    ///
    /// If it fails or is cancelled, nothing is left behind.
    pub async fn start(self) -> Result<M::Handle> {
        let container = start::start(self.recipe()?).await?;
        Ok(self.module.handle(container))
    }

    fn complete_blueprint(&self) -> Result<Blueprint> {
        let mut blueprint = self.blueprint.clone().over(self.module.defaults().blueprint);
        blueprint.module_identity = self.module.identity()?;
        blueprint.seeded = !self.seeds.is_empty();
        if let Some(adjust) = blueprint.adjust.take() {
            adjust(&mut blueprint);
        }
        // The awaited line may be one that only a set-up writes, which a warm start would skip.
        let Blueprint { waits, warm_directories, .. } = &self.blueprint;
        if warm_directories.is_empty() && waits.iter().any(crate::Wait::reads_output) {
            blueprint.warm_directories.clear();
        }
        blueprint.check.map_or(Ok(()), |check| check(&blueprint))?;
        Ok(blueprint)
    }

    fn recipe(&self) -> Result<Recipe> {
        let step = |seed: Seed<M>| -> Step {
            let module = self.module.clone();
            Arc::new(move |container| seed(&module, container))
        };
        Ok(Recipe {
            blueprint: self.complete_blueprint()?,
            initialize: step(Arc::new(|module, container| {
                let module = module.clone();
                async move { module.initialize(&module.handle(container)).await }.boxed_local()
            })),
            seeds: self.seeds.iter().cloned().map(step).collect(),
            finish: step(Arc::new(|module, container| {
                let module = module.clone();
                async move { module.finish(&module.handle(container)).await }.boxed_local()
            })),
            started: step(Arc::new(|module, container| {
                let module = module.clone();
                async move { module.started(&module.handle(container)).await }.boxed_local()
            })),
        })
    }
}

/// Variables and arguments may be secrets, so only the image shows.
impl<M> Debug for ContainerBuilder<M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = formatter.debug_struct("ContainerBuilder");
        builder.field("image", &self.blueprint.image).finish_non_exhaustive()
    }
}

pub(crate) fn strings(words: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    words.into_iter().map(|word| word.as_ref().to_owned()).collect()
}
