//! From a boot to a container that is ready, with the restarts that its builder allows.

use std::time::Duration;

use super::Plan;
use super::boot::{self, Naming, Preload, Starting};
use crate::container::wait;
use crate::host::timings::Phase;
use crate::host::{runtime, timings};
use crate::{Error, Result};

/// Each pause before a restart is twice the last, as on Docker.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Plan {
    pub(super) async fn boot_and_wait(
        &self,
        naming: &Naming,
        preload: Preload<'_>,
    ) -> Result<Starting> {
        let (mut starting, mut ready) = self.first_attempt(naming, preload).await?;
        let (mut restarts, mut pause) = (0, FIRST_PAUSE);
        while matches!(ready, Err(Error::Exited { .. }))
            && self.request.restart_rule.as_ref().is_some_and(|allows| allows(restarts))
        {
            runtime::sleep(pause).await;
            (restarts, pause) = (restarts + 1, LONGEST_PAUSE.min(pause * 2));
            if self.connection.backend.capabilities().restart {
                ready = starting.container().resume().await;
            } else {
                starting.remove().await;
                (starting, ready) = self.first_attempt(naming, preload).await?;
            }
        }
        starting.remove_on_error(ready).await
    }

    /// Gives a new container, and how its waits have ended.
    async fn first_attempt(
        &self,
        naming: &Naming,
        preload: Preload<'_>,
    ) -> Result<(Starting, Result<()>)> {
        let booted = boot::boot(self, naming, preload);
        let starting = timings().measure(&self.timings_row, Phase::Start, booted).await?;
        let ready = wait::until_ready(starting.container());
        let ready = timings().measure(&self.timings_row, Phase::Wait, ready).await;
        Ok((starting, ready))
    }
}
