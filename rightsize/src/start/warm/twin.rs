//! Containers on which a module rehearses its set-up.

use std::fmt::{self, Debug};

use super::CachedState;
use crate::container::wait;
use crate::start::Plan;
use crate::start::boot::{self, Naming, Origin, Preload};
use crate::{Container, Result};

/// Starts containers for a [rehearsal](crate::ContainerBuilder::with_warm_start_rehearsal).
pub struct Twins {
    plan: Plan,
    boot_key: String,
}

impl Twins {
    pub(super) fn of(plan: &Plan, boot_key: &str) -> Self {
        let mut plan = plan.clone();
        // Those are the real server's alone.
        plan.request.spec.ports.fixed.clear();
        plan.request.spec.ports.fixed_udp.clear();
        let networking = &mut plan.request.spec.networking;
        networking.aliases.clear();
        networking.addresses.clear();
        networking.extra_networks.iter_mut().for_each(|network| network.aliases.clear());
        Self { plan, boot_key: boot_key.to_owned() }
    }

    /// A container with the server's settings, which is ready but has not been initialised.
    pub async fn start(&self) -> Result<Container> {
        let state = match CachedState::open(&self.boot_key) {
            Some(state) => state.is_intact().await.then_some(state),
            None => None,
        };
        let origin = state.as_ref().map_or(Origin::Image, Origin::Copy);
        let preload = Preload { origin, takes_baseline: false };
        let twin = boot::boot(&self.plan, &Naming::Run, preload).await?;
        let ready = wait::until_ready(twin.container()).await;
        Ok(twin.remove_on_error(ready).await?.into_container())
    }
}

impl Debug for Twins {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Twins").finish_non_exhaustive()
    }
}
