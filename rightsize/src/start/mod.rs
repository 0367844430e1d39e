//! From a request to a ready container: gate, find the image, boot, wait, seed.

mod boot;
mod gate;
mod ports;
mod request;
pub(crate) mod reuse;
mod staging;
pub(crate) mod warm;

use self::boot::{Naming, Starting};
pub use self::ports::MappedPorts;
pub(crate) use self::request::{Hook, Located, ModuleHooks, Request};
use self::warm::{CacheLookup, CachedState};
use crate::container::{Scope, run_user_code, wait};
use crate::context::Connection;
use crate::host::timings;
use crate::host::timings::Phase;
use crate::image::{self, ResolvedImage};
use crate::{Container, Error, Result, cleanup};

/// A start that has passed its checks and has its image.
struct Plan {
    connection: &'static Connection,
    request: Request,
    module: ModuleHooks,
    image: ResolvedImage,
    notes: gate::Notes,
    timings_row: String,
}

/// The hooks that prepare a new container, in order.
struct SetUp {
    /// Those that a warm start skips, since its state has their result.
    cacheable: Vec<Hook>,
    /// Those that run in every container.
    uncached: Vec<Hook>,
}

pub(crate) async fn start(as_written: Request, module: ModuleHooks) -> Result<Container> {
    let connection = cleanup::connect().await?;
    gate::check_first(connection, &as_written.spec)?;
    let request = as_written.clone().validated()?;
    // Each boot asks again, with its host ports. Asking now spares a refused container the pull.
    let notes = gate::Notes::default();
    gate::admit(connection, &request.spec, &notes)?;
    let is_reused = reuse::is_active(&request)?;

    let timings_row = match Scope::current_fixture() {
        Some(fixture) => fixture.to_owned(),
        None => request.spec.image.get()?.to_string(),
    };
    let image = image::resolve(connection, &request.spec.image);
    let image = timings().measure(&timings_row, Phase::Pull, image).await?;
    wait::check_image(&request.waits, &image.info)?;

    let plan = Plan { connection, request, module, image, notes, timings_row };
    let container = if is_reused {
        reuse::adopt_or_start(&plan, as_written).await?
    } else {
        plan.start_new(&Naming::Run).await?
    };
    container.instance().register();
    Ok(container)
}

impl Plan {
    async fn start_new(&self, naming: &Naming) -> Result<Container> {
        let (starting, cache) = self.boot_warm_or_cold(naming).await?;
        let prepared = self.prepare(starting.container(), cache);
        let prepared = timings().measure(&self.timings_row, Phase::Seed, prepared).await;
        Ok(starting.remove_on_error(prepared).await?.into_container())
    }

    /// A cached state that fails may be what is broken. It is discarded, and the boot is done cold.
    async fn boot_warm_or_cold(&self, naming: &Naming) -> Result<(Starting, CacheLookup)> {
        let cache = warm::look_up(self).await?;
        let error = match self.boot_and_wait(naming, cache.state()).await {
            Ok(starting) => return Ok((starting, cache)),
            Err(error) => error,
        };
        let Some(state) = cache.state().filter(|_| warm::may_have_caused(&error)) else {
            return Err(error);
        };
        state.discard();
        if matches!(error, Error::WaitTimeout { .. }) {
            // A second attempt would take the whole timeout again.
            return Err(error);
        }
        let cache = match warm::look_up(self).await? {
            CacheLookup::Hit(_) => CacheLookup::Disabled,
            other => other,
        };
        Ok((self.boot_and_wait(naming, None).await?, cache))
    }

    async fn boot_and_wait(
        &self,
        naming: &Naming,
        state: Option<&CachedState>,
    ) -> Result<Starting> {
        let booted = boot::boot(self, naming, state);
        let starting = timings().measure(&self.timings_row, Phase::Start, booted).await?;
        let ready = wait::until_ready(starting.container());
        let ready = timings().measure(&self.timings_row, Phase::Wait, ready).await;
        starting.remove_on_error(ready).await
    }

    async fn prepare(&self, container: &Container, cache: CacheLookup) -> Result<()> {
        let SetUp { cacheable, uncached } = self.set_up();
        match cache {
            CacheLookup::Hit(_) => {}
            CacheLookup::Disabled => run_hooks(container, cacheable).await?,
            CacheLookup::Miss(entry) => {
                run_hooks(container, cacheable).await?;
                if self.can_be_cached(container).await? {
                    entry.fill(container).await?;
                }
            }
        }
        run_hooks(container, uncached).await
    }

    async fn can_be_cached(&self, container: &Container) -> Result<bool> {
        for condition in &self.request.warm_conditions {
            if !run_hook(container, condition.hook.clone()).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn set_up(&self) -> SetUp {
        let ModuleHooks { initialize, finish, started } = &self.module;
        let mut set_up = SetUp { cacheable: vec![initialize.clone()], uncached: Vec::new() };
        // A seed without a key is never cached, and so neither is what follows it.
        let with_seeds = if self.request.has_unkeyed_seed() {
            &mut set_up.uncached
        } else {
            &mut set_up.cacheable
        };
        with_seeds.extend(self.request.seeds.iter().cloned());
        with_seeds.push(finish.clone());
        set_up.uncached.push(started.clone());
        set_up
    }
}

async fn run_hooks(container: &Container, hooks: Vec<Hook>) -> Result<()> {
    for hook in hooks {
        run_hook(container, hook).await?;
    }
    Ok(())
}

async fn run_hook<T: Send + 'static>(container: &Container, hook: Hook<T>) -> Result<T> {
    let subject = container.clone();
    let outcome = run_user_code(move || hook(subject)).await;
    outcome.map_err(|cause| Error::Seed { container: container.instance().label(), cause })
}
