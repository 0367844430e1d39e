//! The handle of a started stack.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;

use futures_util::FutureExt;

use crate::{Container, Error, Network, Resource, Result, Volume};

/// The services of a Compose file, started as ordinary containers.
///
/// Each stack has its own networks, volumes and host ports, and its own copies of the files that it
/// mounts. Dropping its last clone removes it all, and blocks until that is done.
///
/// ```no_run,test_harness
/// use rightsize::{Compose, containers};
///
/// containers! {
///     Stack: Compose = Compose::builder("compose.yaml").only_services(["app"]);
/// }
///
/// #[rightsize::test]
/// fn accepts_connections(stack: &Stack) -> Result<(), rightsize::BoxError> {
///     std::net::TcpStream::connect(stack.service("app")?.mapped_addr(8080)?)?;
///     Ok(())
/// }
/// ```
///
/// It needs the feature `compose`. The manual's reference lists what each key of the file becomes.
/// In a fixture `Stack`, reports and `rightsize logs` call the service `db` `Stack.db`.
#[derive(Clone, Debug)]
pub struct Compose(pub(super) Arc<Stack>);

#[derive(Debug)]
pub(super) struct Stack {
    pub(super) services: BTreeMap<String, Container>,
    /// The default one is first.
    pub(super) networks: Vec<Network>,
    pub(super) volumes: Vec<Volume>,
}

impl Compose {
    /// The container of a service. That of a job which has ended still has its logs.
    pub fn service(&self, name: impl AsRef<str>) -> Result<&Container> {
        self.0.services.get(name.as_ref()).ok_or_else(|| {
            let names: Vec<_> = self.services().map(|(name, _)| name).collect();
            let problem = format!("the stack has no service `{}`", name.as_ref());
            Error::invalid(problem, format!("it has started `{}`", names.join("`, `")))
        })
    }

    /// Each service that has been started, in the order of their names.
    pub fn services(&self) -> impl Iterator<Item = (&str, &Container)> {
        self.0.services.iter().map(|(name, container)| (&**name, container))
    }

    /// The file's default network, which other containers may join.
    pub fn network(&self) -> &Network {
        &self.0.networks[0]
    }
}

impl Drop for Stack {
    /// One poll sets each removal going, so that they run side by side. Each handle's drop then waits for its own.
    fn drop(&mut self) {
        // A container shows its output, and may be kept, when a panic drops it.
        if !thread::panicking() {
            self.networks.iter().for_each(|network| _ = network.close().now_or_never());
            self.volumes.iter().for_each(|volume| _ = Volume::stop(volume).now_or_never());
            self.services.values().for_each(|container| _ = container.stop().now_or_never());
        }
    }
}
