//! Creating and starting a container, again where that may help.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rightsize_backends::{ContainerSpec, FailureKind, Labels, ReadOnlyCopy};

use super::{MappedPorts, Plan, run_labels, warm};
use crate::builder::Blueprint;
use crate::cleanup::{Kind, Ledger, process_id};
use crate::container::{Instance, Tenure};
use crate::engine::{self, lock};
use crate::wait::Readiness;
use crate::{Container, Error, Files, Result, files};

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// Whose container it is to be.
pub(super) enum Naming {
    Run,
    /// With the first 12 digits of its hash.
    Reuse(String),
}

/// A container that is removed on drop whatever clones a wait or seed may have kept.
pub(super) struct Starting(Option<Container>);

impl Starting {
    pub(super) fn container(&self) -> &Container {
        self.0.as_ref().expect("only `into_container` takes it")
    }

    pub(super) fn into_container(mut self) -> Container {
        self.0.take().expect("only `into_container` takes it")
    }

    /// Goes on after a step that succeeded, and removes the container after one that failed.
    pub(super) async fn unless(self, outcome: Result<()>) -> Result<Self> {
        if outcome.is_err() {
            // The step's error is the one to report, and the keeper is still to come.
            let _ = engine::finish(Arc::clone(self.container().instance()).stop()).await;
        }
        outcome.map(|()| self)
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        if let Some(container) = &self.0 {
            engine::block(Arc::clone(container.instance()).stop());
        }
    }
}

pub(super) async fn boot(
    plan: &Plan,
    naming: &Naming,
    state: Option<&warm::State>,
) -> Result<Starting> {
    let mut attempt = 1;
    loop {
        let ports = MappedPorts::choose(plan.connection.backend.host(), &plan.blueprint)?;
        let blueprint = plan.blueprint.knowing(&ports)?;
        let instance = plan.instance(&blueprint, naming, ports, Tenure::Owned);
        let error = match boot_once(&instance, blueprint, naming, state).await {
            Ok(starting) => return Ok(starting),
            Err(error) => error,
        };
        let Error::Backend { failure, .. } = &error else { return Err(error) };
        match failure.kind {
            _ if attempt == ATTEMPTS => return Err(error),
            FailureKind::PortInUse => {}
            FailureKind::AlreadyExists if matches!(naming, Naming::Run) => {}
            FailureKind::Transient => {
                let failure = failure.clone();
                let heal = async move {
                    instance.backend().heal(&instance.spec, &failure).await;
                    tokio::time::sleep(FIRST_PAUSE * 2u32.pow(attempt - 1)).await;
                };
                engine::finish(heal).await;
                // Healing may have thrown a damaged image away.
                plan.blueprint.resolve_image(plan.connection).await?;
            }
            _ => return Err(error),
        }
        attempt += 1;
    }
}

async fn boot_once(
    instance: &Arc<Instance>,
    blueprint: Blueprint,
    naming: &Naming,
    state: Option<&warm::State>,
) -> Result<Starting> {
    let state = state.map(warm::State::archive).transpose()?;
    if let Some(network) = &blueprint.network {
        let membership = network.join(instance.connection, &blueprint.aliases).await?;
        *lock(&instance.membership) = Some(membership);
    }
    if matches!(naming, Naming::Run) {
        Ledger::of_process().add(instance.connection, Kind::Container, &instance.spec.name)?;
    }
    let starting = Starting(Some(Container::new(Arc::clone(instance))));
    let outcome = engine::finish(create_and_start(Arc::clone(instance), blueprint.copies, state));
    starting.unless(outcome.await).await
}

async fn create_and_start(
    instance: Arc<Instance>,
    copies: Vec<(String, Files)>,
    state: Option<File>,
) -> Result<()> {
    let _operation = instance.operation.lock().await;
    instance.ensure_present()?;
    let (backend, spec) = (instance.backend(), &instance.spec);
    let (writable, read_only): (Vec<_>, Vec<_>) = copies.into_iter().partition(|it| it.1.writable);
    for ((_, files), copy) in read_only.into_iter().zip(spec.copies.clone()) {
        engine::blocking(move || files::stage(&files, &copy.staged)).await?;
    }
    if let Err(failure) = backend.create(spec).await {
        if failure.kind == FailureKind::AlreadyExists {
            *lock(&instance.tenure) = Tenure::Free;
            Ledger::of_process().remove(Kind::Container, &spec.name);
        }
        return Err(instance.blame("create", failure));
    }
    for (guest_path, files) in writable {
        Arc::clone(&instance).copy_in(files, guest_path).await?;
    }
    if let Some(state) = state {
        let restored = backend.copy_in(&spec.name, state).await;
        restored.map_err(|failure| instance.blame("restore the cached state of", failure))?;
    }
    instance.ensure_present()?;
    backend.start(spec).await.map_err(|failure| instance.blame("start", failure))
}

impl Plan {
    pub(super) fn instance(
        &self,
        blueprint: &Blueprint,
        naming: &Naming,
        ports: MappedPorts,
        tenure: Tenure,
    ) -> Arc<Instance> {
        let mut spec = ContainerSpec::default();
        (spec.name, spec.labels) = naming.next();
        spec.image = self.image.reference.clone();
        spec.restores = self.image.restores;
        spec.pull_policy = self.image.pull_policy;
        spec.platform = self.image.platform.clone();
        spec.env = blueprint.env.clone();
        spec.entrypoint = blueprint.entrypoint.clone();
        spec.command = blueprint.command.clone();
        spec.user = blueprint.user.clone();
        spec.workdir = blueprint.workdir.clone();
        spec.ports = ports.ports;
        spec.network = blueprint.network.as_ref().map(|network| network.name().to_owned());
        spec.aliases = blueprint.aliases.clone();
        spec.copies = (blueprint.copies.iter().filter(|(_, files)| !files.writable).enumerate())
            .map(|(index, (guest_path, _))| {
                let staged = files::staging_directory(&spec.name).join(index.to_string());
                ReadOnlyCopy::new(staged, guest_path.clone())
            })
            .collect();
        spec.mounts = blueprint.mounts.clone();
        spec.tmpfs = blueprint.tmpfs.clone();
        spec.host_access = blueprint.host_access.clone();
        spec.memory_limit_mb = blueprint.memory_limit_mb;
        spec.disk_limit_mb = blueprint.disk_limit_mb;
        spec.tmpfs_root_mb = blueprint.tmpfs_root_mb;
        spec.network_disabled = blueprint.network_disabled;
        spec.engine_options = blueprint.engine_options.clone();
        let readiness = Readiness::new(blueprint, self.image.info.healthcheck.clone());
        Instance::new(self.connection, spec, self.image.shown.clone(), readiness, tenure)
    }
}

impl Naming {
    pub(super) fn next(&self) -> (String, Labels) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        match self {
            Self::Run => {
                (format!("rz-{}-{}", process_id(), COUNT.fetch_add(1, Relaxed)), run_labels())
            }
            Self::Reuse(hash) => (
                format!("rz-reuse-{hash}"),
                [("dev.rightsize.reuse".to_owned(), hash.clone())].into(),
            ),
        }
    }
}
