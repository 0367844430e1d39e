//! The handle of a started container. Each file adds one job's methods.

mod checkpoint;
mod copy;
mod diagnostics;
mod evidence;
mod exec;
mod extract;
mod forks;
mod instance;
mod lifecycle;
mod lines;
mod live;
mod logs;
mod nameplate;
mod outages;
mod ownership;
mod partition;
mod presentation;
mod report;
mod report_lines;
mod scope;
mod timeline;
pub(crate) mod wait;

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::thread;

use rightsize_backends::Protocol;

pub use self::checkpoint::Checkpoint;
pub use self::diagnostics::diagnostics;
pub(crate) use self::evidence::Evidence;
pub use self::exec::{Exec, ExecOutput};
pub(crate) use self::forks::{ForkInLog, ForkRecord};
pub(crate) use self::instance::Instance;
pub use self::logs::LogStream;
#[cfg(feature = "cli")]
pub(crate) use self::nameplate::Nameplate;
pub(crate) use self::ownership::Owner;
pub(crate) use self::presentation::Presentation;
pub(crate) use self::scope::{Scope, run_user_code};
pub use self::timeline::Timeline;
pub(crate) use self::wait::Readiness;
pub use self::wait::Wait;
use crate::host::runtime;
use crate::{Error, Result};

/// A started container. Dropping its last clone removes it, and blocks until that is done.
///
/// It works from any runtime or none, and from any test that shares it.
///
/// ```no_run
/// use rightsize::Container;
///
/// # async fn example() -> rightsize::Result<()> {
/// let web = Container::builder("nginx:1.27").with_exposed_port(80).start().await?;
/// let url = format!("http://{}/", web.mapped_addr(80)?);
/// let version = web.exec(["nginx", "-v"]).await?.check()?;
/// # Ok(()) }
/// ```
///
/// A `#[shared]` one refuses `stop`, `halt`, `resume`, `restart`, `pause`, `signal` and
/// `checkpoint` with [`Error::Shared`](crate::Error::Shared).
///
/// Outside [`#[rightsize::test]`](macro@crate::test), it prints its last lines when a panic drops
/// it.
#[derive(Clone)]
#[doc(alias = "ContainerAsync")]
pub struct Container(Arc<RemoveOnDrop>);

struct RemoveOnDrop {
    instance: Arc<Instance>,
}

impl Container {
    pub(crate) fn new(instance: Arc<Instance>) -> Self {
        Self(Arc::new(RemoveOnDrop { instance }))
    }

    pub(crate) fn instance(&self) -> &Arc<Instance> {
        &self.0.instance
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

    /// The `host:port` at which the test reaches this exposed TCP port, as a URL wants it.
    ///
    /// It stays the same once the container has been stopped.
    pub fn mapped_addr(&self, port: u16) -> Result<String> {
        let (host, port) = (self.host(), self.host_port(Protocol::Tcp, port)?);
        let is_ipv6 = host.contains(':');
        Ok(if is_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }

    /// The `host:port` at which other members of its network reach it. The port need not be
    /// exposed.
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

    /// The value that its builder or module gave a variable. The image's own are not known here.
    pub fn env(&self, name: impl AsRef<str>) -> Option<&str> {
        self.instance().spec.env.get(name.as_ref()).map(String::as_str)
    }

    /// The command that its builder or module gave it in place of the image's.
    pub fn command(&self) -> Option<&[String]> {
        self.instance().spec.command.as_deref()
    }

    fn host_port(&self, protocol: Protocol, port: u16) -> Result<u16> {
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
        if thread::panicking() && Evidence::of_container(&self.instance).after_panic().is_kept {
            return;
        }
        // On failure it stays in the ledger, for the keeper.
        runtime::block_until_done(Arc::clone(&self.instance).stop());
    }
}

impl Debug for Container {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut container = formatter.debug_struct("Container");
        container.field("name", &self.name()).field("image", &self.instance().presentation.image);
        container.finish_non_exhaustive()
    }
}
