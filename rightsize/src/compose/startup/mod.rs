//! Starts each service of a plan as soon as its dependencies allow.
//!
//! All start cold. A service is reachable from its first instruction, so a state that is captured
//! once it is ready could hold what its neighbours wrote.

mod probe;
mod restarts;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::watch;

use self::probe::Probe;
use self::restarts::{FirstAttempts, Restarts};
use super::stack::Stack;
use super::translate::{Plan, Service};
use super::{Compose, ComposeBuilder};
use crate::{Container, ContainerBuilder, Error, Network, Resource, Result, Wait, scale_timeout};

/// A service that needs another only started waits this long for it to be ready. Files count on the time
/// that Docker takes over a start, and the other may never be ready without this one.
const HEAD_START: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Pending,
    HasHadItsHeadStart,
    Ready,
}

struct Startup {
    stages: BTreeMap<String, watch::Sender<Stage>>,
    first_attempts: FirstAttempts,
    can_resume: bool,
    /// What has come up so far.
    stack: Mutex<Stack>,
}

pub(super) async fn start(plan: Plan) -> Result<Compose> {
    let Plan { services, networks, networks_in_subnets, volumes, can } = plan;
    let mut stack = Stack { services: BTreeMap::new(), networks: Vec::new(), volumes: Vec::new() };
    // Within a fixture they then count as its own. This cannot fail, since it creates nothing.
    for network in networks {
        stack.networks.extend(network.start().await);
    }
    for volume in volumes {
        stack.volumes.extend(volume.start().await);
    }
    let startup = Startup {
        stages: services
            .iter()
            .map(|it| (it.name.clone(), watch::Sender::new(Stage::Pending)))
            .collect(),
        first_attempts: FirstAttempts::default(),
        can_resume: can.restart,
        stack: Mutex::new(stack),
    };
    let outcome = startup.run(&services, &networks_in_subnets).await;
    let stack =
        Compose(Arc::new(startup.stack.into_inner().unwrap_or_else(PoisonError::into_inner)));
    if outcome.is_err() {
        // The start's own failure is the one to report.
        _ = ComposeBuilder::stop(&stack).await;
    }
    outcome.map(|()| stack)
}

impl Startup {
    /// The first failure cancels the starts that are under way.
    async fn run(&self, services: &[Service], networks_in_subnets: &[Network]) -> Result<()> {
        // No service's time then runs while another that it needs is still being pulled or built.
        try_join_all(services.iter().map(|it| blame(it, it.builder.prepare()))).await?;
        for network in networks_in_subnets {
            network.create().await?;
        }
        let starts = services.iter().map(|service| blame(service, self.bring_up(service)));
        let started = try_join_all(starts).await?;
        let checks = services.iter().zip(&started).map(|(service, (container, restarts))| {
            blame(service, self.ensure_up(service, container, restarts))
        });
        try_join_all(checks).await.map(drop)
    }

    async fn bring_up(&self, service: &Service) -> Result<(Container, Arc<Restarts>)> {
        for (name, must_be_ready) in &service.dependencies {
            let needed = if *must_be_ready { Stage::Ready } else { Stage::HasHadItsHeadStart };
            if let Some(stage) = self.stages.get(name) {
                _ = stage.subscribe().wait_for(|stage| *stage >= needed).await;
            }
        }
        let (stage, probe) = (&self.stages[&service.name], Probe::new());
        let restarts = Arc::new(Restarts::new(service.restart, &self.first_attempts, &probe));
        let rule = Arc::clone(&restarts);
        let builder = probe.add_waits(service.builder.clone(), &service.readiness);
        let builder = builder.waiting_for(head_start(stage)).with_defaults(
            ContainerBuilder::default().with_restart_if(move |_| rule.allows_another()),
        );
        let container = builder.start().await?;
        lock(&self.stack).services.insert(service.name.clone(), container.clone());
        restarts.end_first_attempt();
        stage.send_replace(Stage::Ready);
        Ok((container, restarts))
    }

    /// A service may have failed while it waited for the rest.
    async fn ensure_up(
        &self,
        service: &Service,
        container: &Container,
        restarts: &Restarts,
    ) -> Result<()> {
        while !container.is_running().await? {
            if service.readiness.may_complete && container.wait_for_exit().await? == 0 {
                break;
            }
            if !(self.can_resume && restarts.allows_another()) {
                // It fails at once, and shows the output.
                return container.wait_for(probe::never("the rest of the stack")).await;
            }
            match container.resume().await {
                Ok(()) | Err(Error::Exited { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// A wait that passes at once. Being asked tells it that the workload has started.
fn head_start(stage: &watch::Sender<Stage>) -> Wait {
    let stage = stage.clone();
    Wait::for_condition("its start", move |_| {
        let stage = stage.clone();
        tokio::spawn(async move {
            tokio::time::sleep(scale_timeout(HEAD_START)).await;
            stage.send_if_modified(|stage| {
                let is_pending = *stage == Stage::Pending;
                *stage = if is_pending { Stage::HasHadItsHeadStart } else { *stage };
                is_pending
            })
        });
        async { Ok(true) }
    })
}

async fn blame<T>(service: &Service, work: impl Future<Output = Result<T>>) -> Result<T> {
    work.await.map_err(|error| error.in_service(&service.name, &service.place))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
