//! Who removes a container, and who may disturb it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Instance;
use crate::cleanup::{Kind, Ledger};
use crate::context::Run;
use crate::host::{lock, timings};
use crate::network::Membership;
use crate::{Error, Network, Result};

/// Who removes a container.
#[derive(Clone)]
pub(crate) enum Owner {
    /// Its handles do. The process's ledger lists it, unless it is on its way to being reused.
    Handles,
    /// Whoever reaps this ledger does.
    Ledger(Ledger),
    /// Nobody here does: it is reused, or gone, or not ours at all.
    Nobody,
}

pub(crate) struct Ownership {
    owner: Mutex<Owner>,
    /// Its place on a network, which goes to whoever gets the container.
    membership: Mutex<Option<Membership>>,
    is_shared: AtomicBool,
}

impl Ownership {
    pub(super) fn new(owner: Owner) -> Self {
        Self { owner: Mutex::new(owner), membership: Mutex::default(), is_shared: false.into() }
    }

    pub(crate) fn owner(&self) -> Owner {
        lock(&self.owner).clone()
    }

    /// From now on nobody here removes it.
    pub(crate) fn disown(&self) {
        *lock(&self.owner) = Owner::Nobody;
    }

    pub(crate) fn set_membership(&self, membership: Membership) {
        *lock(&self.membership) = Some(membership);
    }

    pub(super) fn network(&self) -> Option<Network> {
        lock(&self.membership).as_ref().map(|membership| membership.network.clone())
    }

    pub(super) fn take_membership(&self) -> Option<Membership> {
        lock(&self.membership).take()
    }

    pub(crate) fn set_shared(&self, is_shared: bool) {
        self.is_shared.store(is_shared, Relaxed);
    }
}

impl Instance {
    pub(super) fn ensure_not_shared(&self, operation: &'static str) -> Result<()> {
        if self.ownership.is_shared.load(Relaxed) {
            return Err(Error::Shared { container: self.label(), operation });
        }
        Ok(())
    }

    /// Leaves its removal to the end of the run.
    pub(crate) fn give_to_run(&self, run: &Run) -> Result<()> {
        if let Some(membership) = &*lock(&self.ownership.membership) {
            membership.give_to_run(self.connection, run)?;
        }
        if let Owner::Handles = self.ownership.owner() {
            self.hand_over(Ledger::of_run(run))?;
            timings().left_to_keeper(self.timings_row(), &self.spec.name);
        }
        Ok(())
    }

    /// Leaves it as `RIGHTSIZE_KEEP` asks. False if it is too late for that.
    pub(super) fn keep_for_inspection(&self) -> bool {
        let ledger = Ledger::for_inspection(self.connection);
        if let Some(membership) = &*lock(&self.ownership.membership) {
            let _ = membership.network.hand_over(self.connection, &ledger);
        }
        !self.is_stopped() && self.hand_over(ledger).is_ok()
    }

    fn hand_over(&self, new_holder: Ledger) -> Result<()> {
        let mut owner = lock(&self.ownership.owner);
        let holder = match &*owner {
            Owner::Handles => Ledger::of_process(),
            Owner::Ledger(ledger) => ledger.clone(),
            Owner::Nobody => return Ok(()),
        };
        holder.hand_over(&new_holder, self.connection, Kind::Container, &self.spec.name)?;
        *owner = Owner::Ledger(new_holder);
        Ok(())
    }
}
