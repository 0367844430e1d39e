//! Private networks.

mod creation;
mod membership;

use std::collections::HashSet;
use std::fmt::{self, Debug};
use std::sync::{Arc, Mutex};

use rightsize_backends::{Partition, Subnet};

pub(crate) use self::membership::{Alias, Membership};
use crate::Result;
use crate::cleanup::{Common, Kind};
use crate::host::{self, Events};

/// A private network, on which containers reach each other by name.
///
/// It is created when its first member starts, and removed with its last clone and member.
///
/// ```
/// use rightsize::{Container, Network, containers};
///
/// containers! {
///     Net: Network = Network::new();
///     Web(net: &Net): Container =
///         Container::builder("nginx:1.27").with_network(net).with_network_alias("web");
///     Proxy(net: &Net, _: &Web): Container =
///         Container::builder("my-proxy").with_network(net).with_env("UPSTREAM", "web:80");
/// }
/// ```
#[derive(Clone)]
pub struct Network {
    pub(crate) common: Arc<Common>,
    /// The one that its user has chosen.
    pub(crate) subnet: Option<Subnet>,
    /// Those that this process's members hold, in lowercase.
    aliases: Arc<Mutex<HashSet<String>>>,
    /// Locked while the backend changes it.
    pub(crate) partition: Arc<tokio::sync::Mutex<Partition>>,
    /// Its partitions, for a failed test's output.
    pub(crate) events: Arc<Events>,
}

impl Network {
    /// Names a network. Nothing is created until a container joins it.
    pub fn new() -> Self {
        Self::of(Common::new(Kind::Network, format!("rz-net-{}", host::random_hex(8))))
    }

    fn of(common: Arc<Common>) -> Self {
        let events = Arc::new(Events::new(format!("network `{}`", common.name)));
        Self { common, subnet: None, aliases: Arc::default(), partition: Arc::default(), events }
    }

    /// Names a network with this range of addresses, for members that need a
    /// [fixed one](crate::ContainerBuilder::with_fixed_address).
    ///
    /// A Docker engine can have the range only once. So there, its first member waits up to five minutes
    /// for another test's such network to go.
    ///
    /// So make its members `#[shared]` if you can. Tests that each need several such networks must
    /// start their first members in one order, or they may wait for each other. If a network of
    /// your own has the range, the start fails and names it. On the native backend any number of
    /// networks can have one range.
    ///
    /// ```
    /// use rightsize::{Container, Network, Subnet};
    ///
    /// let network = Network::in_subnet(Subnet::new([172, 28, 0, 0].into(), 24));
    /// let seed = Container::builder("scylladb/scylla:6.2").with_fixed_address(&network, [172, 28, 0, 5]);
    /// ```
    pub fn in_subnet(subnet: Subnet) -> Self {
        Self { subnet: Some(subnet), ..Self::new() }
    }

    /// Its like in another process, which has created it.
    pub(crate) fn replaced_by(self, common: Arc<Common>) -> Self {
        Self { subnet: self.subnet, ..Self::of(common) }
    }

    /// Its name on the backend.
    pub fn name(&self) -> &str {
        &self.common.name
    }

    /// The address at which members reach `alias`, whether or not that has started: `alias:port`.
    pub fn resolve(&self, alias: impl AsRef<str>, port: u16) -> String {
        format!("{}:{port}", alias.as_ref())
    }

    /// Removes the network once its members are gone, and lets no more join.
    ///
    /// It does nothing the second time, nor to a `#[shared]` network.
    pub async fn close(&self) -> Result<()> {
        self.common.close().await
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::new()
    }
}

impl Debug for Network {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Network").field(&self.name()).finish()
    }
}
