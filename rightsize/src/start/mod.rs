//! From a request to a ready container: gate, find the image, boot, wait, seed.

mod boot;
mod gate;
mod hooks;
mod port_round;
mod ports;
mod ready;
mod request;
pub(crate) mod reuse;
mod set_up;
mod staging;
pub(crate) mod warm;

use std::sync::Arc;
use std::time::Instant;

use self::boot::{Naming, Starting};
pub(crate) use self::hooks::{Hook, Located, ModuleHooks, Rehearsal};
pub use self::ports::MappedPorts;
pub(crate) use self::request::{Adjustment, Request};
use self::set_up::{SetUp, run_hooks};
pub use self::warm::Twins;
use self::warm::{Fitness, WarmStart};
use crate::container::{Scope, wait};
use crate::context::Connection;
use crate::host::timings;
use crate::host::timings::Phase;
use crate::image::{self, ResolvedImage};
use crate::{Container, Result};

/// A start that has passed its checks and has its image.
#[derive(Clone)]
struct Plan {
    connection: &'static Connection,
    request: Request,
    module: ModuleHooks,
    image: ResolvedImage,
    notes: Arc<gate::Notes>,
    is_reused: bool,
    fixture_path: Option<String>,
    timings_row: String,
}

pub(crate) async fn start(
    connection: &'static Connection,
    as_written: Request,
    module: ModuleHooks,
) -> Result<Container> {
    let plan = Plan::new(connection, as_written.clone(), module).await?;
    let container = if plan.is_reused {
        reuse::adopt_or_start(&plan, as_written).await?
    } else {
        plan.start_new(&Naming::Run).await?
    };
    container.instance().register();
    Ok(container)
}

/// All of a start that comes before a container is created.
pub(crate) async fn prepare(
    connection: &'static Connection,
    request: Request,
    module: ModuleHooks,
) -> Result<()> {
    Plan::new(connection, request, module).await.map(drop)
}

impl Plan {
    async fn new(
        connection: &'static Connection,
        request: Request,
        module: ModuleHooks,
    ) -> Result<Self> {
        gate::check_first(connection, &request.spec)?;
        let request = request.validated()?;
        // Each boot asks again, with its host ports. Asking now spares a refused container the pull.
        let notes = Arc::default();
        gate::admit(connection, &request.spec, &notes)?;
        let is_reused = reuse::is_active(&request)?;

        let timings_row = request.presentation()?.timings_row;
        let image = image::resolve(connection, &request.spec.image);
        let image = timings().measure(&timings_row, Phase::Pull, image).await?;
        let request = request.adjusted_to_image(&image.info)?;
        wait::check_image(&request.waits, &image.info)?;

        let fixture_path = Scope::current_fixture_path();
        Ok(Self { connection, request, module, image, notes, is_reused, fixture_path, timings_row })
    }

    /// Where a warm start has spoilt a container, the next attempt does without what spoilt it.
    async fn start_new(&self, naming: &Naming) -> Result<Container> {
        let mut warm = WarmStart::look_up(self).await?;
        loop {
            let Some(starting) = warm.boot(naming).await? else { continue };
            let prepared = self.set_up_stages(&starting, &mut warm);
            match timings().measure(&self.timings_row, Phase::Seed, prepared).await {
                Ok(Fitness::Sound) => {
                    timings().started(&self.timings_row, warm.summary());
                    return Ok(starting.into_container());
                }
                Ok(Fitness::Spoilt) => starting.remove().await,
                Err(error) => {
                    starting.remove().await;
                    return Err(error);
                }
            }
        }
    }

    async fn set_up_stages(
        &self,
        starting: &Starting,
        warm: &mut WarmStart<'_>,
    ) -> Result<Fitness> {
        let (container, SetUp { stages, uncached }) = (starting.container(), self.set_up());
        let failed_commands = || container.instance().lifecycle.failed_commands();
        for (index, stage) in stages.iter().enumerate().skip(warm.restored_stages()) {
            let (failed_before, began) = (failed_commands(), Instant::now());
            run_hooks(container, &stage.hooks).await?;
            if failed_commands() > failed_before {
                warm.give_up("a command of its set-up has failed");
            }
            if warm.stage_done(index, stage.kind, began.elapsed(), starting).await
                == Fitness::Spoilt
            {
                return Ok(Fitness::Spoilt);
            }
        }
        run_hooks(container, &uncached).await.map(|()| Fitness::Sound)
    }
}
