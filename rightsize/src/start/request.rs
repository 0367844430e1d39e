//! What a builder hands over to be started: its spec, and the parts that are not plain data.
#![deny(unused_variables)]

use std::collections::BTreeSet;
use std::sync::Arc;

use rightsize_backends::ImageInfo;

use super::MappedPorts;
use super::hooks::{Exclusion, Hook, Located, Rehearsal, origins};
use crate::container::{Presentation, Readiness};
use crate::host::json;
use crate::spec::Spec;
use crate::{Error, Network, Result, Volume, Wait, image};

/// Adds the settings that depend on the host ports.
pub(crate) type PortHook = Arc<dyn Fn(Request, &MappedPorts) -> Request + Send + Sync>;

/// Has the last word on the settings.
pub(crate) type Adjustment = Arc<dyn Fn(Request) -> Result<Request> + Send + Sync>;

/// Whether a workload that has exited before it was ready is run again, after so many restarts.
pub(crate) type RestartRule = Arc<dyn Fn(u32) -> bool + Send + Sync>;

/// All that a builder's methods set.
#[derive(Clone, Default)]
pub(crate) struct Request {
    pub(crate) spec: Spec,
    /// The networks that the spec names are among these.
    pub(crate) networks: Vec<Network>,
    /// And so are its volumes.
    pub(crate) volumes: Vec<Volume>,
    /// The variables that hold a password which everybody knows.
    pub(crate) default_passwords: BTreeSet<String>,
    pub(crate) waits: Vec<Wait>,
    /// Whether a user waits for a line of a module's server, which only its set-up may write.
    pub(crate) may_await_set_up_output: bool,
    pub(crate) restart_rule: Option<RestartRule>,
    pub(crate) report_start: Option<String>,
    pub(crate) seeds: Vec<Located<Hook>>,
    /// How many seeds, from the first on, a key covers.
    pub(crate) keyed_seeds: usize,
    pub(crate) port_hooks: Vec<PortHook>,
    pub(crate) adjustments: Vec<Adjustment>,
    pub(crate) image_adjustments: Vec<Adjustment>,
    /// Empty until the image has been found.
    pub(crate) image_info: ImageInfo,
    pub(crate) warm_checks: Vec<Located<Hook<String>>>,
    pub(crate) warm_rehearsals: Vec<Located<Rehearsal>>,
    pub(crate) warm_exclusions: Vec<Located<Exclusion>>,
}

impl Request {
    /// This request on top of a module's defaults.
    pub(crate) fn over(self, mut defaults: Self) -> Self {
        // The module's key must not stand for the user's seed, nor the user's for the module's.
        let users_keyed_seeds = if defaults.has_unkeyed_seed() { 0 } else { self.keyed_seeds };
        let modules_port = defaults.spec.ports.tcp.first().copied();
        let modules_waits = defaults.waits.into_iter().map(|it| it.with_default_port(modules_port));
        let modules_port_hooks = defaults.port_hooks.into_iter().map(|hook| -> PortHook {
            Arc::new(move |request, ports| {
                let earlier_waits = request.waits.len();
                hook(request, ports).with_waits_on(modules_port, earlier_waits)
            })
        });
        let as_modules = |adjust: Adjustment| -> Adjustment {
            Arc::new(move |request| {
                let earlier_waits = request.waits.len();
                Ok(adjust(request)?.with_waits_on(modules_port, earlier_waits))
            })
        };
        let over = |users: Vec<Adjustment>, modules: Vec<Adjustment>| {
            modules.into_iter().map(as_modules).chain(users).collect()
        };
        defaults.default_passwords.retain(|name| !self.spec.workload.env.contains_key(name));
        Self {
            spec: self.spec.over(defaults.spec),
            networks: [defaults.networks, self.networks].concat(),
            volumes: [defaults.volumes, self.volumes].concat(),
            restart_rule: self.restart_rule.or(defaults.restart_rule),
            report_start: self.report_start.or(defaults.report_start),
            default_passwords: &defaults.default_passwords | &self.default_passwords,
            waits: modules_waits.chain(self.waits).collect(),
            may_await_set_up_output: false,
            seeds: [defaults.seeds, self.seeds].concat(),
            keyed_seeds: defaults.keyed_seeds + users_keyed_seeds,
            port_hooks: modules_port_hooks.chain(self.port_hooks).collect(),
            adjustments: over(self.adjustments, defaults.adjustments),
            image_adjustments: over(self.image_adjustments, defaults.image_adjustments),
            image_info: ImageInfo::default(),
            warm_checks: [defaults.warm_checks, self.warm_checks].concat(),
            warm_rehearsals: [defaults.warm_rehearsals, self.warm_rehearsals].concat(),
            warm_exclusions: [defaults.warm_exclusions, self.warm_exclusions].concat(),
        }
    }

    /// Ties the HTTP waits after the first `earlier` to this port, unless they name one.
    fn with_waits_on(mut self, port: Option<u16>, earlier: usize) -> Self {
        let added = self.waits.split_off(earlier.min(self.waits.len()));
        self.waits.extend(added.into_iter().map(|wait| wait.with_default_port(port)));
        self
    }

    /// With `secret`, if there is one, in place of each default password.
    pub(crate) fn with_secret(mut self, secret: Option<&str>) -> Self {
        if let Some(secret) = secret {
            let passwords = self.default_passwords.iter().map(|it| (it.clone(), secret.to_owned()));
            self.spec.workload.env.extend(passwords);
        }
        self
    }

    /// Runs the adjustments in order, with any that they add.
    pub(crate) fn adjusted(mut self) -> Result<Self> {
        let (seed_count, seed_keys) = (self.seeds.len(), self.spec.caching.seed_keys.clone());
        while !self.adjustments.is_empty() {
            let adjust = self.adjustments.remove(0);
            self = adjust(self)?;
        }
        // By now it is settled which key stands for which seeds.
        if self.seeds.len() != seed_count || self.spec.caching.seed_keys != seed_keys {
            let problem = "an adjustment has added a seed or a seed key";
            return Err(Error::invalid(problem, "set them outside `with_adjustment`"));
        }
        Ok(self)
    }

    /// Runs the adjustments that have waited for the image.
    pub(super) fn adjusted_to_image(mut self, image: &ImageInfo) -> Result<Self> {
        if self.image_adjustments.is_empty() {
            return Ok(self);
        }
        let settled = |it: &Self| {
            (it.spec.image.clone(), it.spec.caching.reuse, it.default_passwords.clone())
        };
        let before = settled(&self);
        self.image_info = image.clone();
        while !self.image_adjustments.is_empty() {
            self.adjustments = std::mem::take(&mut self.image_adjustments);
            self = self.adjusted()?;
        }
        if settled(&self) != before {
            let problem =
                "the image, reuse and default passwords are settled before the image is found";
            return Err(Error::invalid(problem, "set them outside `with_image_adjustment`"));
        }
        self.validated()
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
            // The spec has their names.
            networks: _,
            volumes: _,
            // They follow from the backend, which the run has in common, and from the waits.
            default_passwords: _,
            may_await_set_up_output: _,
            // Each process makes its own reports.
            report_start: _,
            // The image stands for it.
            image_info: _,
            // A closure cannot be hashed. The place where its fixture is written stands for it.
            keyed_seeds: _,
            restart_rule: _,
            port_hooks: _,
            adjustments: _,
            image_adjustments: _,
            warm_checks: _,
            warm_rehearsals: _,
            warm_exclusions: _,
        } = self;
        let image = image::identity(spec.image.get()?)?;
        let waits: Vec<_> = waits.iter().map(Wait::key).collect();
        Ok(json::digest(&(spec.key(&image)?, waits, seeds.is_empty())))
    }

    /// Equal in two starts whose containers are the same when they are first ready. It may read
    /// large files.
    pub(super) fn boot_key(&self, image_id: &str) -> Result<String> {
        let Self {
            spec,
            // A wait may run a command, and decides how far the server has come.
            waits,
            warm_checks,
            warm_exclusions,
            // They belong to later stages, whose keys have them.
            seeds: _,
            keyed_seeds: _,
            warm_rehearsals: _,
            // The spec has their result.
            adjustments: _,
            image_adjustments: _,
            image_info: _,
            default_passwords: _,
            // A container that has one is never cached.
            port_hooks: _,
            may_await_set_up_output: _,
            volumes: _,
            restart_rule: _,
            // They change no file.
            networks: _,
            report_start: _,
        } = self;
        let mut spec = spec.clone();
        (spec.caching.seed_keys, spec.caching.module_identity) = (Vec::new(), None);
        let contents = spec.key(image_id)?.hash_of_contents();
        let waits: Vec<_> = waits.iter().map(Wait::key).collect();
        let hooks = (origins(warm_checks), origins(warm_exclusions));
        Ok(json::digest(&(
            contents,
            &spec.caching.warm_directories,
            spec.caching.warm_signal,
            waits,
            hooks,
        )))
    }

    pub(crate) fn readiness(&self, healthcheck: Vec<String>) -> Readiness {
        let readiness = Readiness::new(&self.waits, self.spec.startup_timeout, healthcheck);
        if self.spec.may_complete { readiness.or_completion() } else { readiness }
    }

    pub(crate) fn presentation(&self) -> Result<Presentation> {
        let (image, display_name) = (self.spec.image.get()?, self.spec.display_name.as_deref());
        Ok(Presentation::new(image.to_string(), display_name, self.report_start.clone()))
    }

    pub(super) fn validated(mut self) -> Result<Self> {
        self.spec = self.spec.validated()?;
        self.waits.iter().try_for_each(|wait| wait.check(&self.spec.ports.tcp))?;
        Ok(self)
    }

    /// Whether a closure shapes the container's state, and no key stands for it.
    pub(crate) fn has_unkeyed_seed(&self) -> bool {
        self.keyed_seeds < self.seeds.len()
    }

    /// Refuses what ends with the run.
    pub(super) fn check_reusable(&self) -> Result<()> {
        if !self.networks.is_empty() {
            return Err(Error::ReuseConflict { conflict: "join a network" });
        }
        if !self.volumes.is_empty() {
            return Err(Error::ReuseConflict { conflict: "mount a `Volume`" });
        }
        Ok(())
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
        if request.spec.caching.reuse && self.check_reusable().is_ok() {
            request.check_reusable()?;
        }
        let has_new_password = !request.default_passwords.is_subset(&self.default_passwords);
        if has_new_password || request.settled_before_boot() != self.settled_before_boot() {
            let problem = "the image, seeds, hooks, default passwords, reuse and warm starts are \
                           settled before the host ports are chosen";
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
            self.image_adjustments.len(),
            self.warm_checks.len(),
            self.warm_rehearsals.len(),
            self.warm_exclusions.len(),
        ];
        (self.spec.image.clone(), hooks, self.spec.caching.clone())
    }
}
