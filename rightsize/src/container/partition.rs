//! Cutting some members of a network off from the rest.

use rightsize_backends::Partition;

use super::Container;
use crate::cleanup;
use crate::context::Connection;
use crate::host::runtime;
use crate::{Error, Network, Result};

impl Network {
    /// Lets these members reach only each other, until [`heal`](Self::heal). Packets between them
    /// and the rest vanish, so connections hang and then time out. The test still reaches all.
    ///
    /// Each call makes one more side. A member keeps its side when it restarts, and one that joins
    /// later is among the rest. It needs the capability [`partition`](crate::Capabilities::partition),
    /// and a network that is not `#[shared]`.
    ///
    /// ```no_run
    /// use rightsize::Network;
    /// use rightsize::modules::Redis;
    ///
    /// # async fn example() -> rightsize::Result<()> {
    /// let network = Network::new();
    /// let node = Redis::builder().with_network(&network);
    /// let (one, other) = (node.clone().start().await?, node.start().await?);
    /// network.partition(&[&one]).await?;
    /// // …
    /// network.heal().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// Names still resolve. A member's other networks stay whole. If two members have a second
    /// network in common, their names may lead over that one, so partition both. The kernel must
    /// have nftables, as those of the usual distributions do.
    ///
    /// # On Docker and Podman
    ///
    /// - A call runs a short-lived container beside each member, so it takes about as long as to
    ///   start those. It needs an x86-64 or ARM64 engine with `runc` or `crun`, and has been run
    ///   only on x86-64.
    /// - A member that starts or restarts during a partition gets its filter a moment later, before
    ///   `start` returns. Until then it can receive datagrams from the other sides, and its own
    ///   side does not hear it. So a connection that it opens at once takes a second or so.
    pub async fn partition(&self, members: &[&Container]) -> Result<()> {
        let connection = self.ensure_partitionable("partition").await?;
        if members.is_empty() {
            let problem = "a partition has no members";
            return Err(Error::invalid(problem, "name those that are to be cut off from the rest"));
        }
        members.iter().try_for_each(|member| self.ensure_separable(member))?;
        let names: Vec<_> = members.iter().map(|it| it.name().to_owned()).collect();
        self.change_partition(connection, "partition", |it| it.split_off(names)).await?;
        let labels: Vec<_> = members.iter().map(|it| it.instance().label()).collect();
        self.events.record(format!("`{}` cut off from the rest", labels.join("`, `")));
        Ok(())
    }

    /// Ends all [partitions](Self::partition). Connections that have not timed out go on with their
    /// next retransmission, which may take about as long as the partition has lasted.
    pub async fn heal(&self) -> Result<()> {
        let connection = self.ensure_partitionable("heal").await?;
        self.change_partition(connection, "heal", |it| *it = Partition::default()).await?;
        self.events.record("healed".to_owned());
        Ok(())
    }

    async fn ensure_partitionable(&self, operation: &'static str) -> Result<&'static Connection> {
        if self.common.is_shared() {
            let container = self.name().to_owned();
            return Err(Error::Shared { container, noun: "network", operation });
        }
        let connection = cleanup::connect().await?;
        let can = connection.backend.capabilities().partition;
        connection.require(can, "partitions (`Network::partition`)")?;
        Ok(connection)
    }

    fn ensure_separable(&self, member: &Container) -> Result<()> {
        let instance = member.instance();
        instance.ensure_present()?;
        if !instance.spec.networks().any(|(name, _)| name == self.name()) {
            return Err(Error::invalid(
                format!("container `{}` is not on network `{}`", instance.label(), self.name()),
                "add it with `with_network`, or partition the network that it is on",
            ));
        }
        instance.ensure_not_shared("cut off")
    }

    async fn change_partition(
        &self,
        connection: &'static Connection,
        verb: &'static str,
        change: impl FnOnce(&mut Partition) + Send + 'static,
    ) -> Result<()> {
        let network = self.clone();
        runtime::run_to_completion(async move {
            let (name, mut partition) = (network.name(), network.partition.lock().await);
            let mut changed = partition.clone();
            change(&mut changed);
            if network.common.is_created() {
                let backend = &connection.backend;
                network.common.set_helpers(connection, backend.partition_helpers(name))?;
                if let Err(failure) = backend.set_partition(name, &changed).await {
                    // Some members may have taken the change.
                    let _ = backend.set_partition(name, &partition).await;
                    return Err(connection.failed(format!("{verb} network `{name}`"), failure));
                }
            }
            *partition = changed;
            Ok(())
        })
        .await
    }
}
