//! What a builder hands over to be started: its spec, and the parts that are not plain data.
#![deny(unused_variables)]

use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::MappedPorts;
use crate::container::Readiness;
use crate::host::json;
use crate::spec::Spec;
use crate::{BoxError, Container, Error, Network, Result, Wait, image};

/// Users' or a module's code that works on a ready container.
pub(crate) type Hook<T = ()> =
    Arc<dyn Fn(Container) -> LocalBoxFuture<'static, Result<T, BoxError>> + Send + Sync>;

/// Adds the settings that depend on the host ports.
pub(crate) type PortHook = Arc<dyn Fn(Request, &MappedPorts) -> Request + Send + Sync>;

/// Has the last word on the settings.
pub(crate) type Adjustment = Arc<dyn Fn(Request) -> Result<Request> + Send + Sync>;

/// Whether a warm state leaves out the file at this path of the guest.
pub(crate) type Exclusion = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// A closure cannot be hashed, so the place where it was set stands for it in a key.
#[derive(Clone)]
pub(crate) struct Located<T> {
    pub(crate) hook: T,
    pub(crate) place: &'static Location<'static>,
}

/// All that a builder's methods set.
#[derive(Clone, Default)]
pub(crate) struct Request {
    pub(crate) spec: Spec,
    /// The network that the spec names.
    pub(crate) network: Option<Network>,
    pub(crate) waits: Vec<Wait>,
    pub(crate) seeds: Vec<Hook>,
    pub(crate) port_hooks: Vec<PortHook>,
    pub(crate) adjustments: Vec<Adjustment>,
    /// A warm state is cached only if each of these agrees.
    pub(crate) warm_conditions: Vec<Located<Hook<bool>>>,
    pub(crate) warm_exclusions: Vec<Located<Exclusion>>,
}

/// The methods of a [`Module`](crate::Module) that a start calls, without the module's type.
pub(crate) struct ModuleHooks {
    pub(crate) initialize: Hook,
    pub(crate) finish: Hook,
    pub(crate) started: Hook,
}

impl Request {
    /// This request on top of a module's defaults.
    pub(crate) fn over(self, defaults: Self) -> Self {
        // The module's key must not stand for the user's seed, nor the user's for the module's.
        let has_unkeyed_seed = self.has_unkeyed_seed() || defaults.has_unkeyed_seed();
        let mut spec = self.spec.over(defaults.spec);
        if has_unkeyed_seed {
            spec.caching.seed_key = None;
        }
        Self {
            spec,
            network: self.network.or(defaults.network),
            waits: [defaults.waits, self.waits].concat(),
            seeds: [defaults.seeds, self.seeds].concat(),
            port_hooks: [defaults.port_hooks, self.port_hooks].concat(),
            adjustments: [defaults.adjustments, self.adjustments].concat(),
            warm_conditions: [defaults.warm_conditions, self.warm_conditions].concat(),
            warm_exclusions: [defaults.warm_exclusions, self.warm_exclusions].concat(),
        }
    }

    /// Runs the adjustments in order, with any that they add.
    pub(crate) fn adjusted(mut self) -> Result<Self> {
        let (seed_count, seed_key) = (self.seeds.len(), self.spec.caching.seed_key.clone());
        while !self.adjustments.is_empty() {
            let adjust = self.adjustments.remove(0);
            self = adjust(self)?;
        }
        // By now one key stands for the module's seeds and the user's, and for no others.
        if self.seeds.len() != seed_count || self.spec.caching.seed_key != seed_key {
            let problem = "an adjustment has added a seed or changed the seed key";
            return Err(Error::invalid(problem, "set them outside `with_adjustment`"));
        }
        Ok(self)
    }

    /// It may read large files.
    pub(crate) fn reuse_hash(&self) -> Result<String> {
        let image = image::identity(self.spec.image.get()?)?;
        Ok(self.spec.key(&image)?.hash_of_contents())
    }

    /// Equal in two processes if they may share the container. It may read large files.
    pub(crate) fn sharing_key(&self) -> Result<String> {
        let Self {
            spec,
            waits,
            seeds,
            // The spec has its name.
            network: _,
            // A closure cannot be hashed. The place where its fixture is written stands for it.
            port_hooks: _,
            adjustments: _,
            warm_conditions: _,
            warm_exclusions: _,
        } = self;
        let image = image::identity(spec.image.get()?)?;
        let waits: Vec<_> = waits.iter().map(Wait::key).collect();
        Ok(json::digest(&(spec.key(&image)?, waits, seeds.is_empty())))
    }

    /// Equal in two starts if one may begin from the other's warm state. It may read large files.
    pub(super) fn warm_key(&self, image_id: &str) -> Result<String> {
        let Self {
            spec,
            warm_conditions,
            warm_exclusions,
            // The spec has their key. Without one, they run after the state has been saved.
            seeds: _,
            // They have run, and the spec has their result.
            adjustments: _,
            // A container that has one is never cached.
            port_hooks: _,
            // They change no file.
            network: _,
            waits: _,
        } = self;
        let contents = spec.key(image_id)?.hash_of_contents();
        let hooks = (places(warm_conditions), places(warm_exclusions));
        Ok(json::digest(&(contents, &spec.caching.warm_directories, hooks)))
    }

    pub(crate) fn readiness(&self, healthcheck: Vec<String>) -> Readiness {
        Readiness::new(&self.waits, self.spec.startup_timeout, healthcheck)
    }

    pub(super) fn validated(mut self) -> Result<Self> {
        self.spec = self.spec.validated()?;
        self.waits.iter().try_for_each(|wait| wait.check(&self.spec.ports.tcp))?;
        Ok(self)
    }

    /// Whether a closure shapes the container's state, and no key stands for it.
    pub(super) fn has_unkeyed_seed(&self) -> bool {
        !self.seeds.is_empty() && self.spec.caching.seed_key.is_none()
    }

    /// With the settings that depend on its host ports.
    pub(super) fn with_host_ports(&self, ports: &MappedPorts) -> Result<Self> {
        if self.port_hooks.is_empty() {
            return Ok(self.clone());
        }
        let request =
            self.port_hooks.iter().fold(self.clone(), |request, hook| hook(request, ports));
        if request.spec.ports != self.spec.ports {
            let problem = "a port is exposed after the host ports have been chosen";
            return Err(Error::invalid(problem, "expose it outside `with_mapped_ports`"));
        }
        if request.settled_before_boot() != self.settled_before_boot() {
            let problem = "the image, seeds, hooks, reuse and warm starts are settled before the \
                           host ports are chosen";
            return Err(Error::invalid(problem, "set them outside `with_mapped_ports`"));
        }
        request.validated()
    }

    /// What a start has acted on by the time that it chooses host ports.
    fn settled_before_boot(&self) -> impl PartialEq + use<> {
        let hooks = [
            self.seeds.len(),
            self.port_hooks.len(),
            self.adjustments.len(),
            self.warm_conditions.len(),
            self.warm_exclusions.len(),
        ];
        (self.spec.image.clone(), hooks, self.spec.caching.clone())
    }
}

fn places<T>(hooks: &[Located<T>]) -> Vec<String> {
    hooks.iter().map(|hook| hook.place.to_string()).collect()
}
