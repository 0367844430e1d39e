//! Seeds, and the keys under which their results are kept.

use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;

use super::{ContainerBuilder, Module, ModuleHook};
use crate::BoxError;
use crate::spec::SeedKey;
use crate::start::Located;

/// # Seeds
impl<M: Module> ContainerBuilder<M> {
    /// Fills the container once it is ready and before `start` returns, as migrations do.
    ///
    /// Seeds run in order, and never on adoption or restart. A failure removes the container.
    /// Seeded state outlives the run only under a [key](Self::with_seed_key).
    ///
    /// ```
    /// use rightsize::modules::Redis;
    ///
    /// let builder = Redis::builder().seed(|redis: Redis| async move {
    ///     redis.exec(["redis-cli", "set", "greeting", "hello"]).await?.check()?;
    ///     Ok(())
    /// });
    /// ```
    #[doc(alias = "exec_after_start", alias = "with_post_start")]
    #[track_caller]
    pub fn seed<F, Fut>(mut self, seed: F) -> Self
    where
        F: FnOnce(M::Handle) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), BoxError>> + 'static,
    {
        let hook: ModuleHook<M> =
            Arc::new(move |module, container| seed.clone()(module.handle(container)).boxed_local());
        self.seeds.push(Located::here::<F>(hook));
        self.request.keyed_seeds += usize::from(self.is_key_open);
        self
    }
}

impl<M> ContainerBuilder<M> {
    /// Names what the [seeds](Self::seed) do, as your promise that their result may be kept between
    /// runs. Change the key whenever they change.
    ///
    /// A key covers the seeds before it or, if there are none, those after it.
    ///
    /// A seed with no key runs in every container, and so does each seed after it. A seed that
    /// writes the current time should have none. Two projects or two fixtures may use the same key,
    /// and each gets a state of its own.
    pub fn with_seed_key(self, key: impl AsRef<str>) -> Self {
        self.with_key(SeedKey::Text(key.as_ref().to_owned()))
    }

    /// Like [`with_seed_key`](Self::with_seed_key), with the content of a file or folder as the key.
    pub fn with_seed_files(self, path: impl AsRef<Path>) -> Self {
        self.with_key(SeedKey::Files(path.as_ref().to_owned()))
    }

    fn with_key(mut self, key: SeedKey) -> Self {
        self.request.spec.caching.seed_keys.push(key);
        self.request.keyed_seeds = self.request.seeds.len() + self.seeds.len();
        self.is_key_open = self.request.keyed_seeds == 0;
        self
    }
}
