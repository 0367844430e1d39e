//! A builder as a fixture, and its container's passage between the processes of a run.

use std::sync::Arc;

use rightsize_backends::ContainerSpec;
use serde::{Deserialize, Serialize};

use super::{AsContainer, Blueprint, ContainerBuilder, Module};
use crate::cleanup::Ledger;
use crate::connection::Connection;
use crate::container::{Instance, Tenure};
use crate::run::Run;
use crate::wait::Readiness;
use crate::{BoxError, Container, Resource, Result, engine, json};

#[derive(Serialize, Deserialize)]
struct Saved {
    spec: ContainerSpec,
    healthcheck: Vec<String>,
    /// Whether the run's ledger lists it, which it does not if it is reused.
    listed: bool,
}

impl<M: Module> Resource for ContainerBuilder<M> {
    type Handle = M::Handle;

    async fn start(self) -> Result<M::Handle, BoxError> {
        Ok(Self::start(self).await?)
    }

    async fn stop(handle: &M::Handle) -> Result<(), BoxError> {
        Ok(handle.as_container().stop().await?)
    }

    fn identity(&self) -> Result<Option<String>, BoxError> {
        Ok(Some(self.complete_blueprint()?.sharing_identity()?))
    }

    async fn save(handle: &M::Handle) -> Result<String, BoxError> {
        Ok(save(handle.as_container().instance())?)
    }

    async fn adopt(self, saved: &str) -> Result<M::Handle, BoxError> {
        let container = adopt(self.complete_blueprint()?, serde_json::from_str(saved)?).await?;
        Ok(self.module.handle(container))
    }
}

fn save(instance: &Instance) -> Result<String> {
    if let Some(run) = Run::current(instance.connection) {
        instance.give_to_run(&run)?;
    }
    Ok(json::text(&Saved {
        spec: instance.spec.clone(),
        healthcheck: instance.readiness.healthcheck.clone(),
        listed: matches!(*engine::lock(&instance.tenure), Tenure::Listed(_)),
    }))
}

async fn adopt(blueprint: Blueprint, saved: Saved) -> Result<Container> {
    let connection = Connection::get().await?;
    let run = Run::current(connection).filter(|_| saved.listed);
    let tenure = run.map_or(Tenure::Free, |run| Tenure::Listed(Ledger::of_run(&run)));
    let readiness = Readiness::new(&blueprint, saved.healthcheck);
    let image = blueprint.image()?.to_string();
    let instance = Instance::new(connection, saved.spec, image, readiness, tenure);
    let adopted = Arc::clone(&instance);
    let adoption = engine::finish(async move { adopted.backend().adopt(&adopted.spec).await });
    adoption.await.map_err(|failure| instance.blame("adopt", failure))?;
    instance.announce();
    Ok(Container::new(instance))
}
