//! Creating and starting a container, again where that may help.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rightsize_backends::{FailureKind, Labels, Layer, Mount, ReadOnlyCopy};

use super::gate::{self, Admitted};
use super::warm::{Baseline, CachedState};
use super::{MappedPorts, Plan, Request, reuse, staging};
use crate::cleanup::{Kind, Ledger};
use crate::container::{Instance, Owner};
use crate::context::{Connection, context};
use crate::host::runtime;
use crate::spec::FileCopy;
use crate::{Container, Error, Files, Network, Result, Volume, image};

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// Whose container it is to be.
pub(super) enum Naming {
    Run,
    /// With the first 12 digits of its hash.
    Reuse(String),
}

/// A container that is ready to be created.
pub(super) struct NewContainer {
    pub(super) instance: Arc<Instance>,
    networks: Vec<Network>,
    volumes: Vec<Volume>,
    /// The copies that are mounted, each with the path at which the instance's spec expects it.
    to_stage: Vec<(Files, PathBuf)>,
    writable: Vec<FileCopy>,
}

/// What is done between a container's creation and its first instruction.
#[derive(Clone, Copy)]
pub(super) struct Preload<'a> {
    pub(super) origin: Origin<'a>,
    /// Whether to list the files that it has so far, since it is to be cached.
    pub(super) takes_baseline: bool,
}

/// Where a container's files come from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Image,
    /// A warm state, which is unpacked into it.
    Copy(&'a CachedState),
    /// A warm state, which the backend lays under it.
    Layer(&'a Layer),
}

/// A container that is removed on drop whatever clones a wait or seed may have kept.
pub(super) struct Starting {
    container: Option<Container>,
    pub(super) baseline: Option<Result<Baseline>>,
}

impl Starting {
    pub(super) fn container(&self) -> &Container {
        self.container.as_ref().expect("only `into_container` takes it")
    }

    pub(super) fn into_container(mut self) -> Container {
        self.container.take().expect("only `into_container` takes it")
    }

    /// Removes the container if a step of its start has failed, and passes that step's error on.
    pub(super) async fn remove_on_error(self, outcome: Result<()>) -> Result<Self> {
        if outcome.is_err() {
            self.remove().await;
        }
        outcome.map(|()| self)
    }

    /// If this fails, the keeper is still to come.
    pub(super) async fn remove(&self) {
        let _ = runtime::run_to_completion(Arc::clone(self.container().instance()).stop()).await;
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        if let Some(container) = &self.container {
            runtime::block_until_done(Arc::clone(container.instance()).stop());
        }
    }
}

pub(super) async fn boot(plan: &Plan, naming: &Naming, preload: Preload<'_>) -> Result<Starting> {
    let mut attempt = 1;
    loop {
        let ports =
            match MappedPorts::choose(plan.connection.backend.host(), &plan.request.spec.ports) {
                Ok(ports) => ports,
                Err(error) => return Err(reuse::explain_taken_port(plan, error).await),
            };
        let layer = if let Origin::Layer(layer) = preload.origin { Some(layer) } else { None };
        let new = plan.describe(naming, ports, layer, Owner::Handles)?;
        let instance = Arc::clone(&new.instance);
        let error = match boot_once(new, naming, preload).await {
            Ok(starting) => return Ok(starting),
            Err(error) => error,
        };
        let Error::Backend { failure, .. } = &error else { return Err(error) };
        match failure.kind {
            FailureKind::PortInUse if attempt == ATTEMPTS => {
                return Err(reuse::explain_taken_port(plan, error).await);
            }
            _ if attempt == ATTEMPTS => return Err(error),
            FailureKind::PortInUse => {}
            FailureKind::AlreadyExists if matches!(naming, Naming::Run) => {}
            FailureKind::Transient => {
                let failure = failure.clone();
                let heal = async move {
                    instance.backend().heal(&instance.spec, &failure).await;
                    tokio::time::sleep(FIRST_PAUSE * 2u32.pow(attempt - 1)).await;
                };
                runtime::run_to_completion(heal).await;
                // Healing may have thrown a damaged image away.
                image::resolve(plan.connection, &plan.request.spec.image).await?;
            }
            _ => return Err(error),
        }
        attempt += 1;
    }
}

async fn boot_once(
    new: NewContainer,
    naming: &Naming,
    Preload { origin, takes_baseline }: Preload<'_>,
) -> Result<Starting> {
    let state = if let Origin::Copy(state) = origin { Some(state.archive()?) } else { None };
    let instance = Arc::clone(&new.instance);
    new.join_and_attach().await?;
    if matches!(naming, Naming::Run) {
        Ledger::of_process().add(instance.connection, Kind::Container, &instance.spec.name)?;
    }
    let mut starting = Starting { container: Some(Container::new(instance)), baseline: None };
    let started = runtime::run_to_completion(create_and_start(new, state, takes_baseline)).await;
    let started = started.map(|baseline| starting.baseline = baseline);
    starting.remove_on_error(started).await
}

async fn create_and_start(
    new: NewContainer,
    state: Option<File>,
    takes_baseline: bool,
) -> Result<Option<Result<Baseline>>> {
    let NewContainer { instance, to_stage, writable, .. } = new;
    let _operation = instance.lifecycle.begin_operation().await;
    instance.ensure_present()?;
    let (backend, spec) = (instance.backend(), &instance.spec);
    for (files, staged) in to_stage {
        runtime::run_blocking(move || staging::stage(&files, &staged)).await?;
    }
    if let Err(failure) = backend.create(spec).await {
        if failure.kind == FailureKind::AlreadyExists {
            // Someone else's container has this name, and is not ours to remove.
            instance.ownership.disown();
            Ledger::of_process().remove(Kind::Container, &spec.name);
        }
        return Err(instance.backend_error("create", failure));
    }
    instance.write_nameplate();
    // A state has the writable copies, as its set-up has left them.
    let copies = if state.is_none() && spec.layer.is_none() { writable } else { Vec::new() };
    let has_copies = !copies.is_empty();
    for FileCopy { guest_path, files } in copies {
        Arc::clone(&instance).copy_in(files, guest_path).await?;
    }
    let baseline =
        if takes_baseline { Some(Baseline::of(&instance, has_copies).await) } else { None };
    if let Some(state) = state {
        let restored = backend.copy_in(&spec.name, state).await;
        restored
            .map_err(|failure| instance.backend_error("restore the cached state of", failure))?;
    }
    instance.ensure_present()?;
    backend.start(spec).await.map_err(|failure| instance.backend_error("start", failure))?;
    instance.print_output_live();
    Ok(baseline)
}

impl NewContainer {
    async fn join_and_attach(&self) -> Result<()> {
        let Instance { connection, spec, ownership, .. } = &*self.instance;
        for (name, aliases) in spec.networks() {
            let network = self.networks.iter().find(|network| network.name() == name);
            let network = network.expect("the request has each network that its spec names");
            ownership.add_membership(network.join(connection, aliases).await?);
        }
        let is_mounted = |volume: &&Volume| spec.volumes.iter().any(|it| it.name == volume.name());
        for volume in self.volumes.iter().filter(is_mounted) {
            ownership.add_usage(volume.attach(connection, spec).await?);
        }
        Ok(())
    }
}

impl Plan {
    /// Completes what the gate has admitted with what only this boot knows.
    pub(super) fn describe(
        &self,
        naming: &Naming,
        ports: MappedPorts,
        layer: Option<&Layer>,
        owner: Owner,
    ) -> Result<NewContainer> {
        let request = self.request.with_host_ports(&ports)?;
        let Admitted { driver_spec: mut spec, copies } =
            gate::admit(self.connection, &request.spec, &self.notes)?;
        (spec.name, spec.labels) = naming.next(self.connection);
        spec.image = self.image.reference.clone();
        spec.restores = self.image.is_checkpoint;
        spec.layer = layer.cloned();
        spec.pull_policy = self.image.pull_policy;
        spec.platform = self.image.platform.clone();
        spec.ports = ports.ports;

        let (mut to_stage, mut writable) = (Vec::new(), Vec::new());
        for copy in copies {
            if copy.files.writable && !request.spec.storage.is_in_a_volume(&copy.guest_path) {
                writable.push(copy);
                continue;
            }
            let staged =
                self.connection.staging_directory(&spec.name).join(to_stage.len().to_string());
            if copy.files.writable {
                spec.mounts.push(Mount::new(staged.clone(), copy.guest_path, false));
            } else {
                spec.copies.push(ReadOnlyCopy::new(staged.clone(), copy.guest_path));
            }
            to_stage.push((copy.files, staged));
        }
        let readiness = request.readiness(self.image.info.healthcheck.clone());
        let mut presentation = request.presentation()?;
        // The row stays the pull's, even if a hook has changed the display name since.
        presentation.timings_row = self.timings_row.clone();
        let instance = Instance::new(self.connection, spec, presentation, readiness, owner);
        instance.lifecycle.is_self_contained.store(request.spec.is_self_contained(), Relaxed);
        let Request { networks, volumes, .. } = request;
        Ok(NewContainer { instance, networks, volumes, to_stage, writable })
    }
}

impl Naming {
    fn next(&self, connection: &Connection) -> (String, Labels) {
        match self {
            Self::Run => {
                let name = context().next_container_name();
                let labels = context().labels(connection, &name);
                (name, labels)
            }
            Self::Reuse(hash) => {
                let labels = Labels::from([("dev.rightsize.reuse".to_owned(), hash.clone())]);
                (reuse::container_name(hash), labels)
            }
        }
    }
}
