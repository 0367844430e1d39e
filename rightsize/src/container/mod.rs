//! The handle of a started container. Each file adds one job's methods.

mod copy;
mod exec;
mod instance;
mod lifecycle;
mod lines;
mod logs;

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::thread;

use rightsize_backends::Protocol;

pub use self::exec::{Exec, ExecOutput};
pub(crate) use self::instance::{Instance, Tenure};
pub(crate) use self::lines::{LineReader, text};
pub use self::logs::LogStream;
pub(crate) use self::logs::TAIL_LINES;
use crate::scope::Scope;
use crate::settings::settings;
use crate::{Checkpoint, ContainerBuilder, Error, Image, Result, engine};

/// A started container. Dropping its last clone removes it, and blocks until that is done.
///
/// It works from any runtime or none, and from any test that shares it.
#[derive(Clone)]
#[doc(alias = "ContainerAsync")]
pub struct Container(Arc<RemoveOnDrop>);

struct RemoveOnDrop(Arc<Instance>);

impl Container {
    /// Describes a container of `image`, which is a name such as `redis:7-alpine` or an [`Image`].
    #[doc(alias = "GenericImage")]
    pub fn builder(image: impl Into<Image>) -> ContainerBuilder {
        ContainerBuilder::default().with_image(image)
    }

    /// Describes a container with a checkpoint's files and settings, on new host ports.
    pub fn builder_from(checkpoint: &Checkpoint) -> ContainerBuilder {
        ContainerBuilder::default().with_checkpoint(checkpoint)
    }

    pub(crate) fn new(instance: Arc<Instance>) -> Self {
        Self(Arc::new(RemoveOnDrop(instance)))
    }

    pub(crate) fn instance(&self) -> &Arc<Instance> {
        &self.0.0
    }

    /// Its name on the backend, which is also its host name on its network.
    #[doc(alias = "id")]
    pub fn name(&self) -> &str {
        &self.instance().spec.name
    }

    /// The address at which its mapped ports answer.
    #[doc(alias = "get_host")]
    pub fn host(&self) -> &str {
        self.instance().backend().host()
    }

    /// The port on [`host`](Self::host) that leads to this exposed TCP port.
    #[doc(alias = "get_host_port_ipv4")]
    pub fn mapped_port(&self, port: u16) -> Result<u16> {
        self.instance().ensure_present()?;
        self.host_port(Protocol::Tcp, port)
    }

    /// The port on [`host`](Self::host) that leads to this exposed UDP port.
    pub fn mapped_udp_port(&self, port: u16) -> Result<u16> {
        self.instance().ensure_present()?;
        self.host_port(Protocol::Udp, port)
    }

    /// The `host:port` at which other members of its network reach it. The port need not be exposed.
    pub fn internal_addr(&self, port: u16) -> Result<String> {
        self.instance().ensure_present()?;
        if self.instance().spec.network.is_none() {
            return Err(Error::invalid(
                format!("container `{}` is on no network", self.instance().label()),
                "give it and its clients the same `with_network`",
            ));
        }
        Ok(format!("{}:{port}", self.name()))
    }

    pub(crate) fn host_port(&self, protocol: Protocol, port: u16) -> Result<u16> {
        let ports = &self.instance().spec.ports;
        let found = ports.iter().find(|it| (it.protocol, it.guest) == (protocol, port));
        found.map(|it| it.host).ok_or_else(|| Error::PortNotExposed {
            container: self.instance().label(),
            port,
            protocol: if protocol == Protocol::Udp { "UDP" } else { "TCP" },
        })
    }
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        let instance = Arc::clone(&self.0);
        if thread::panicking() {
            let scope = Scope::current();
            // Under `#[rightsize::test]` the report comes at the test's end.
            if scope.is_none() {
                let instance = Arc::clone(&instance);
                let report = engine::block(async move { instance.report().await });
                report.flatten().inspect(|report| eprintln!("{report}"));
            }
            if settings().keep_failed && !scope.is_some_and(|scope| scope.expects_panic) {
                instance.keep();
            }
        }
        // On failure it stays in the ledger, for the keeper.
        engine::block(instance.stop());
    }
}

impl Debug for Container {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut container = formatter.debug_struct("Container");
        container.field("name", &self.name()).field("image", &self.instance().image);
        container.finish_non_exhaustive()
    }
}
