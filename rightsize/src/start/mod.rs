//! From a builder to a ready container: gate, find the image, boot, wait, seed.

mod boot;
mod gate;
mod ports;
pub(crate) mod reuse;
pub(crate) mod warm;

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use rightsize_backends::Labels;

use self::boot::{Naming, Starting};
pub use self::ports::MappedPorts;
use self::warm::Warmth;
use crate::builder::Blueprint;
use crate::cleanup::process_id;
use crate::connection::Connection;
use crate::image::Resolved;
use crate::scope::Scope;
use crate::timings::{self, Phase};
use crate::{BoxError, Container, Error, Result, engine, wait};

pub(crate) type Work = LocalBoxFuture<'static, Result<(), BoxError>>;

/// Users' code that prepares a new container.
pub(crate) type Step = Arc<dyn Fn(Container) -> Work + Send + Sync>;

/// A builder without its module's type.
pub(crate) struct Recipe {
    pub(crate) blueprint: Blueprint,
    pub(crate) initialize: Step,
    pub(crate) seeds: Vec<Step>,
    pub(crate) finish: Step,
    pub(crate) started: Step,
}

/// A start that has passed its checks and has its image.
struct Plan {
    connection: &'static Connection,
    blueprint: Blueprint,
    image: Resolved,
    /// The steps whose result may be cached, then those that run for each container.
    steps: (Vec<Step>, Vec<Step>),
    /// Its row in the timings.
    account: String,
}

pub(crate) async fn start(recipe: Recipe) -> Result<Container> {
    let Recipe { blueprint: written, initialize, seeds, finish, started } = recipe;
    let connection = Connection::get().await?;
    gate::check_first(connection, &written)?;
    let blueprint = written.clone().validated()?;
    gate::check_capabilities(connection, &blueprint)?;
    let reused = reuse::is_active(&blueprint)?;

    let image = blueprint.image()?;
    let fixture = Scope::current().and_then(|scope| scope.fixture);
    let account = fixture.map_or_else(|| image.to_string(), str::to_owned);
    let image =
        timings::measure(&account, Phase::Pull, blueprint.resolve_image(connection)).await?;
    wait::check_image(&blueprint, &image.info)?;

    let mut cacheable: Vec<Step> = [initialize].into_iter().chain(seeds).chain([finish]).collect();
    let mut each_time =
        if blueprint.has_unkeyed_seed() { cacheable.split_off(1) } else { Vec::new() };
    each_time.push(started);
    let plan = Plan { connection, blueprint, image, steps: (cacheable, each_time), account };
    let container = match reused {
        true => reuse::adopt_or_start(&plan, written).await?,
        false => plan.start_new(&Naming::Run).await?,
    };
    container.instance().announce();
    Ok(container)
}

impl Plan {
    async fn start_new(&self, naming: &Naming) -> Result<Container> {
        let mut warmth = Warmth::look_up(self).await?;
        let starting = loop {
            match (self.boot_and_wait(naming, warmth.state()).await, &warmth) {
                // The cached state may be what is broken, so it gets no second chance.
                (Err(error), Warmth::Cached(state)) if warm::may_have_caused(&error) => {
                    state.discard();
                    if matches!(error, Error::WaitTimeout { .. }) {
                        return Err(error);
                    }
                    warmth = match Warmth::look_up(self).await? {
                        Warmth::Cached(_) => Warmth::Unwanted,
                        other => other,
                    };
                }
                (result, _) => break result?,
            }
        };
        let prepared = self.prepare(starting.container(), warmth);
        let prepared = timings::measure(&self.account, Phase::Seed, prepared).await;
        Ok(starting.unless(prepared).await?.into_container())
    }

    async fn boot_and_wait(
        &self,
        naming: &Naming,
        state: Option<&warm::State>,
    ) -> Result<Starting> {
        let booted = boot::boot(self, naming, state);
        let starting = timings::measure(&self.account, Phase::Start, booted).await?;
        let ready = wait::until_ready(starting.container());
        let ready = timings::measure(&self.account, Phase::Wait, ready).await;
        starting.unless(ready).await
    }

    async fn prepare(&self, container: &Container, warmth: Warmth) -> Result<()> {
        let (cacheable, each_time) = &self.steps;
        if warmth.state().is_none() {
            run_steps(container, cacheable).await?;
        }
        if let Warmth::Wanted(vacancy) = warmth
            && warm::is_all_on_disk(&self.blueprint, container).await
        {
            vacancy.fill(container).await?;
        }
        run_steps(container, each_time).await
    }
}

async fn run_steps(container: &Container, steps: &[Step]) -> Result<()> {
    let (subject, steps) = (container.clone(), steps.to_vec());
    let outcome = engine::user(async move || {
        for step in steps {
            step(subject.clone()).await?;
        }
        Ok(())
    });
    outcome.await.map_err(|cause| Error::Seed { container: container.instance().label(), cause })
}

pub(crate) fn run_labels() -> Labels {
    Labels::from([("dev.rightsize.run_id".to_owned(), process_id().to_owned())])
}
