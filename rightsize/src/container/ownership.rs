//! Who removes a container, and who may disturb it.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;

use super::Instance;
use crate::cleanup::{Kind, Ledger, Usage};
use crate::context::Run;
use crate::host::{Events, lock, timings};
use crate::network::{Alias, Membership};
use crate::{Error, Result};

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
    holdings: Mutex<Holdings>,
    /// What has been done to its networks. A report on it has that too, even once it is gone.
    network_events: Mutex<Vec<Arc<Events>>>,
    is_shared: AtomicBool,
}

/// What goes to whoever gets the container.
#[derive(Default)]
struct Holdings {
    aliases: Vec<Alias>,
    /// Of its networks and volumes.
    usages: Vec<Usage>,
}

impl Ownership {
    pub(super) fn new(owner: Owner) -> Self {
        Self {
            owner: Mutex::new(owner),
            holdings: Mutex::default(),
            network_events: Mutex::default(),
            is_shared: false.into(),
        }
    }

    pub(crate) fn owner(&self) -> Owner {
        lock(&self.owner).clone()
    }

    /// From now on nobody here removes it.
    pub(crate) fn disown(&self) {
        *lock(&self.owner) = Owner::Nobody;
    }

    pub(crate) fn add_membership(&self, membership: Membership) {
        let Membership { usage, aliases, network_events } = membership;
        lock(&self.network_events).push(network_events);
        lock(&self.holdings).aliases.extend(aliases);
        self.add_usage(usage);
    }

    pub(super) fn network_events(&self) -> Vec<Arc<Events>> {
        lock(&self.network_events).clone()
    }

    pub(crate) fn add_usage(&self, usage: Usage) {
        lock(&self.holdings).usages.push(usage);
    }

    /// Whether no other test can be on its networks or have its volumes.
    pub(super) fn has_nothing_in_common_with_other_tests(&self) -> bool {
        lock(&self.holdings).usages.iter().all(|usage| usage.0.is_one_tests())
    }

    /// Frees its aliases, and removes the networks and volumes that were waiting for it.
    pub(super) async fn let_go(&self) -> Result<()> {
        let Holdings { aliases, usages } = mem::take(&mut *lock(&self.holdings));
        drop(aliases);
        join_all(usages.into_iter().map(Usage::end)).await.into_iter().collect()
    }

    pub(crate) fn set_shared(&self, is_shared: bool) {
        self.is_shared.store(is_shared, Relaxed);
    }
}

impl Instance {
    pub(super) fn ensure_not_shared(&self, operation: &'static str) -> Result<()> {
        if self.ownership.is_shared.load(Relaxed) {
            return Err(Error::Shared { container: self.label(), noun: "container", operation });
        }
        Ok(())
    }

    /// Leaves its removal to the end of the run.
    pub(crate) fn give_to_run(&self, run: &Run) -> Result<()> {
        {
            let Holdings { aliases, usages } = &*lock(&self.ownership.holdings);
            usages.iter().try_for_each(|usage| usage.0.give_to_run(self.connection, run))?;
            aliases.iter().try_for_each(|alias| alias.give_to_run(run))?;
        }
        if let Owner::Handles = self.ownership.owner() {
            self.hand_over(Ledger::of_run(run))?;
            timings().left_to_keeper(&self.presentation.timings_row, &self.spec.name);
        }
        Ok(())
    }

    /// Leaves it as `RIGHTSIZE_KEEP` asks. False if it is too late for that.
    pub(super) fn keep_for_inspection(&self) -> bool {
        let ledger = Ledger::for_inspection(self.connection);
        for usage in &lock(&self.ownership.holdings).usages {
            let _ = usage.0.hand_over(self.connection, &ledger);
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
