//! Partitions. The engine has no call for them, so each member gets a [filter](crate::host::partition) from
//! a sidecar: a short-lived container of the member's own image, in its network namespace.
//!
//! Disconnecting a member instead would take its name and its published ports away. A filter in the
//! bridge would be in the machine's own firewall.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use tokio::sync::OwnedMutexGuard;

use super::sidecar::{Delivery, sidecars_of};
use crate::drivers::docker::Docker;
use crate::host::partition::{filter, peers_of};
use crate::{ContainerSpec, Failure, Partition, Result, Subnet};

/// The networks that this process has partitioned, by name.
#[derive(Default)]
pub(crate) struct Partitions(Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Partitioned>>>>);

#[derive(Default)]
pub(crate) struct Partitioned {
    network: String,
    partition: Partition,
    /// Of each member that may have one.
    filters: BTreeMap<String, Filter>,
}

#[derive(PartialEq)]
enum Filter {
    Admitting(BTreeSet<Ipv4Addr>),
    /// The engine failed while it was being changed.
    Unknown,
}

impl Docker {
    pub(crate) async fn partition(&self, network: &str, partition: &Partition) -> Result<()> {
        let entry = Arc::clone(self.partitions.table().entry(network.to_owned()).or_default());
        let mut state = entry.lock().await;
        (state.network, state.partition) = (network.to_owned(), partition.clone());
        self.update_filters(&mut state).await
    }

    /// A container starts with a new namespace, which has no filter, and perhaps with another's old
    /// address. So the others first forget all who have left, and take its packets only afterwards.
    pub(crate) async fn start_on_its_side(&self, spec: &ContainerSpec) -> Result<()> {
        let networks = spec.networks().map(|(name, _)| name).collect();
        let mut partitioned = self.partitions.lock(&networks).await;
        for state in &mut partitioned {
            state.filters.remove(&spec.name);
            self.update_filters(state).await?;
        }
        self.api.start_container(&spec.name, None).await?;
        // Another of its networks may have been partitioned meanwhile.
        drop(partitioned);
        for state in &mut self.partitions.lock(&networks).await {
            self.update_filters(state).await?;
        }
        Ok(())
    }

    /// Gives each running member the filter that it should have, unless it has that.
    async fn update_filters(&self, state: &mut Partitioned) -> Result<()> {
        let Partitioned { network, partition, filters } = state;
        if partition.is_whole() && filters.is_empty() {
            return Ok(());
        }
        let (subnet, members) = self.running_members(network).await?;
        filters.retain(|name, _| members.contains_key(name));
        let mut changes = Vec::new();
        for name in members.keys() {
            let peers = peers_of(name, partition, members.iter().map(|(name, at)| (&**name, *at)));
            let batch = filter(subnet, peers.as_ref());
            let wanted = peers.map(Filter::Admitting);
            if wanted.as_ref() != filters.get(name) {
                changes.push((name, wanted, batch));
            }
        }
        let (sidecars, mut deliveries) = (sidecars_of(network), Vec::new());
        for round in changes.chunks(sidecars.len()) {
            let sending = (round.iter().zip(&sidecars))
                .map(|((name, _, batch), sidecar)| self.send_to_netfilter(name, sidecar, batch));
            deliveries.extend(join_all(sending).await);
        }
        let mut first_failure = Ok(());
        for ((name, wanted, _), delivery) in changes.into_iter().zip(deliveries) {
            let earlier = filters.remove(name);
            let (filter, outcome) = match delivery {
                Ok(Delivery::Done) => (wanted, Ok(())),
                Ok(Delivery::NotRunning) => (None, Ok(())),
                Ok(Delivery::Refused(failure)) => (earlier, Err(failure)),
                Err(failure) => (Some(Filter::Unknown), Err(failure)),
            };
            filters.extend(filter.map(|filter| (name.clone(), filter)));
            first_failure = first_failure.and(outcome);
        }
        first_failure
    }

    async fn running_members(&self, name: &str) -> Result<(Subnet, BTreeMap<String, Ipv4Addr>)> {
        let network = self.transport.network(name).await?;
        let subnet = network.ipam.config.iter().find_map(|it| Subnet::parse(&it.subnet));
        let subnet = subnet.ok_or_else(|| Failure::other("the network has no IPv4 subnet"))?;
        let members = network.containers.into_values().filter_map(|member| {
            Some((member.name, member.address.split('/').next()?.parse().ok()?))
        });
        Ok((subnet, members.collect()))
    }
}

impl Partitions {
    pub(crate) fn forget(&self, network: &str) {
        self.table().remove(network);
    }

    /// Locks those that are partitioned, in the order of their names, so that no two callers deadlock.
    pub(crate) async fn lock(
        &self,
        networks: &BTreeSet<&str>,
    ) -> Vec<OwnedMutexGuard<Partitioned>> {
        let mut guards = Vec::new();
        for &name in networks {
            let Some(entry) = self.table().get(name).cloned() else { continue };
            guards.push(entry.lock_owned().await);
        }
        guards
    }

    fn table(&self) -> MutexGuard<'_, BTreeMap<String, Arc<tokio::sync::Mutex<Partitioned>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
