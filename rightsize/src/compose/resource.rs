//! A stack as a fixture, and its passage between the processes of a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;

use super::stack::Stack;
use super::{Compose, ComposeBuilder};
use crate::{BoxError, Container, ContainerBuilder, Network, Resource, Volume};

/// What the networks have saved, and each service.
type Saved = (String, BTreeMap<String, String>);

#[diagnostic::do_not_recommend]
impl Resource for ComposeBuilder {
    type Handle = Compose;

    async fn start(self) -> Result<Compose, BoxError> {
        Ok(Self::start(self).await?)
    }

    async fn stop(Compose(stack): &Compose) -> Result<(), BoxError> {
        let stopped = join_all(stack.services.values().map(<ContainerBuilder>::stop)).await;
        let (networks, volumes) = tokio::join!(
            <Vec<Network>>::stop(&stack.networks),
            <Vec<Volume>>::stop(&stack.volumes)
        );
        stopped.into_iter().chain([networks, volumes]).collect()
    }

    fn identity(&self) -> Result<Option<String>, BoxError> {
        let mut changes = BTreeMap::new();
        for (service, change) in &self.changes {
            // A builder has no identity without an image.
            changes.insert(
                service,
                change.clone().with_defaults(Container::builder("any")).identity()?,
            );
        }
        Ok(Some(json!([self.read()?.to_json()?, changes, self.keeps_host_ports]).to_string()))
    }

    /// A container takes its volumes along.
    async fn save(Compose(stack): &Compose) -> Result<String, BoxError> {
        let mut saved: Saved = (<Vec<Network>>::save(&stack.networks).await?, BTreeMap::new());
        for (name, container) in &stack.services {
            saved.1.insert(name.clone(), <ContainerBuilder>::save(container).await?);
        }
        Ok(serde_json::to_string(&saved)?)
    }

    async fn adopt(self, saved: &str) -> Result<Compose, BoxError> {
        let (saved_networks, saved_services): Saved = serde_json::from_str(saved)?;
        let plan = self.plan(&self.read()?).await?;
        let networks = plan.networks.adopt(&saved_networks).await?;
        let mut stack = Stack { services: BTreeMap::new(), networks, volumes: Vec::new() };
        for service in plan.services {
            let saved = saved_services.get(&service.name).ok_or("the Compose file has changed")?;
            stack.services.insert(service.name, service.builder.adopt(saved).await?);
        }
        Ok(Compose(Arc::new(stack)))
    }
}
