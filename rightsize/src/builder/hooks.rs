//! Settings that are code, with which a module's defaults react to what its user has set.
//!
//! They belong to the builder, so a module that starts from another's defaults has them too.

use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;

use super::{ContainerBuilder, Module};
use crate::start::Located;
use crate::{Container, Result};

impl<M: Module> ContainerBuilder<M> {
    /// Has the last word on the settings, once a user's have been laid over a module's defaults.
    ///
    /// It is for a default that depends on what the user has set, and for refusing what the image
    /// would misread, with [`Error::invalid`](crate::Error::invalid). It may run more than once.
    pub fn with_adjustment(
        mut self,
        adjust: impl Fn(ContainerBuilder) -> Result<ContainerBuilder> + Send + Sync + 'static,
    ) -> Self {
        self.request.adjustments.push(Arc::new(move |request| {
            Ok(adjust(ContainerBuilder::from_request(request))?.own_request())
        }));
        self
    }

    /// Caches a [warm state](Self::with_warm_start) only if `can_be_cached` agrees after the set-up.
    ///
    /// It should say no when a halt would lose part of what the set-up has done.
    #[track_caller]
    pub fn with_warm_start_condition<Fut: Future<Output = bool> + 'static>(
        mut self,
        can_be_cached: impl Fn(Container) -> Fut + Send + Sync + 'static,
    ) -> Self {
        let condition = move |container| can_be_cached(container).map(Ok).boxed_local();
        let place = Location::caller();
        self.request.warm_conditions.push(Located { hook: Arc::new(condition), place });
        self
    }

    /// Leaves files that the server does not need out of a [warm state](Self::with_warm_start).
    ///
    /// `is_excluded` is given absolute paths of the guest. A directory is left out with all in it.
    #[track_caller]
    pub fn with_warm_start_exclusion(
        mut self,
        is_excluded: impl Fn(&Path) -> bool + Send + Sync + 'static,
    ) -> Self {
        let place = Location::caller();
        self.request.warm_exclusions.push(Located { hook: Arc::new(is_excluded), place });
        self
    }
}
