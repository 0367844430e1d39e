//! Settings that are code, with which a module's defaults react to what its user has set.
//!
//! They belong to the builder, so a module that starts from another's defaults has them too.

use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;

use super::{ContainerBuilder, Module};
use crate::start::{Adjustment, Hook, Located, Rehearsal};
use crate::{BoxError, Container, Result, Signal, Twins};

/// # For modules: hooks
///
/// Set these on the builder that [`Module::defaults`] returns. A *warm state* is the files that are
/// cached for a [warm start](Self::with_warm_start).
///
/// A closure cannot be hashed. So the closure of a `with_warm_start_…` method is known by the place
/// in the source where it is set. When you edit one, or it depends on a variable, run
/// `rightsize prune` once, or put the variable in the container's environment.
impl<M: Module> ContainerBuilder<M> {
    /// Has the last word on the settings, once a user's have been laid over a module's defaults.
    ///
    /// It is for a default that depends on what the user has set, and for refusing what the image
    /// would misread, with [`Error::invalid`](crate::Error::invalid). It may run more than once.
    ///
    /// It may not add a seed.
    ///
    /// ```
    /// use rightsize::{Container, Error};
    ///
    /// let defaults = Container::builder("clickhouse:25.8")
    ///     .with_default_password("CLICKHOUSE_PASSWORD", "test")
    ///     .with_adjustment(|builder| {
    ///         if builder.env("CLICKHOUSE_PASSWORD") == Some("") {
    ///             return Err(Error::invalid("the password is empty", "set one, or keep the default"));
    ///         }
    ///         // Without a seed there is nothing worth caching.
    ///         if builder.has_keyed_seed() {
    ///             return Ok(builder.with_warm_start("/var/lib/clickhouse"));
    ///         }
    ///         Ok(builder)
    ///     });
    /// ```
    pub fn with_adjustment(
        mut self,
        adjust: impl Fn(ContainerBuilder) -> Result<ContainerBuilder> + Send + Sync + 'static,
    ) -> Self {
        self.request.adjustments.push(adjustment(adjust));
        self
    }

    /// Like [`with_adjustment`](Self::with_adjustment), but runs once the image has been found, and so
    /// can read [its variables](Self::image_env). What it sets is not in the
    /// [hash of a reused container](Self::reuse_hash).
    pub fn with_image_adjustment(
        mut self,
        adjust: impl Fn(ContainerBuilder) -> Result<ContainerBuilder> + Send + Sync + 'static,
    ) -> Self {
        self.request.image_adjustments.push(adjustment(adjust));
        self
    }

    /// Has a failed test show the container's output only from the last line that contains this text.
    ///
    /// It is for a server whose set-up logs shutdowns and errors, which would look like the cause of
    /// the failure.
    pub fn with_report_start(mut self, text: impl AsRef<str>) -> Self {
        self.request.report_start = Some(text.as_ref().to_owned());
        self
    }

    /// Looks at the server before it is halted for a [warm state](Self::with_warm_start), and again
    /// once it has been resumed.
    ///
    /// `check` describes what the server holds in memory, or fails with the reason why that cannot
    /// be cached. The state is kept only if both descriptions are equal.
    #[track_caller]
    pub fn with_warm_start_check<F, Fut>(mut self, check: F) -> Self
    where
        F: Fn(Container) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<String, BoxError>> + 'static,
    {
        let hook: Hook<String> = Arc::new(move |container| check(container).boxed_local());
        self.request.warm_checks.push(Located::here::<F>(hook));
        self
    }

    /// Caches what the module's [`initialize`](Module::initialize) has done only if `rehearse`
    /// succeeds. It is for telling whether that work depends on the clock.
    ///
    /// `rehearse` gets the initialised server, and can start [`Twins`] of it to experiment on. Its
    /// error is the reason why later starts initialise again.
    #[track_caller]
    pub fn with_warm_start_rehearsal<F, Fut>(mut self, rehearse: F) -> Self
    where
        F: Fn(Container, Twins) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<(), BoxError>> + 'static,
    {
        let hook: Rehearsal = Arc::new(move |server, twins| rehearse(server, twins).boxed_local());
        self.request.warm_rehearsals.push(Located::here::<F>(hook));
        self
    }

    /// Stops the server for a [warm state](Self::with_warm_start) with this signal, where the image's
    /// own would make it report a failure.
    pub fn with_warm_start_signal(mut self, signal: Signal) -> Self {
        self.request.spec.caching.warm_signal = Some(signal);
        self
    }

    /// Lets the server start on its [warm state](Self::with_warm_start) where that lies, on a backend with
    /// [`layers`](crate::Capabilities::layers). The start then takes no longer for a large state.
    ///
    /// Each file is copied when the server first opens it for writing, so this is no gain for one that
    /// opens them all. The server cannot rename a directory of the state that holds a megabyte or more.
    ///
    /// A layer takes as much disk again as its state, and is unpacked anew after a reboot. Once the
    /// state is gone, the layer goes when the next is unpacked, or with `rightsize prune`.
    pub fn with_warm_start_layer(mut self) -> Self {
        self.request.spec.caching.allows_layer = true;
        self
    }

    /// Leaves files that the server does not need out of a [warm state](Self::with_warm_start).
    ///
    /// `is_excluded` is given absolute paths of the guest. A directory is left out with all in it.
    #[track_caller]
    pub fn with_warm_start_exclusion<F>(mut self, is_excluded: F) -> Self
    where
        F: Fn(&Path) -> bool + Send + Sync + 'static,
    {
        self.request.warm_exclusions.push(Located::here::<F>(Arc::new(is_excluded)));
        self
    }
}

fn adjustment(
    adjust: impl Fn(ContainerBuilder) -> Result<ContainerBuilder> + Send + Sync + 'static,
) -> Adjustment {
    Arc::new(move |request| Ok(adjust(ContainerBuilder::from_request(request))?.own_request()))
}
