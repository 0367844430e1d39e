//! A relay in the test's process, on which the test can cause faults.
//!
//! Like a module, it calls only what is public.

mod connection;
mod entrance;
mod fault;
mod flow;
mod lane;
mod relay;
mod socket;
mod target;

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use self::fault::Fault;
use self::relay::{RelayThread, look_up};
use self::target::Target;
use crate::{BoxError, ContainerBuilder, Error, Module, Resource, Result, Timeline};

const HOST: &str = "127.0.0.1";
const HOST_FROM_CONTAINERS: &str = "host.rightsize.internal";

/// A way to a TCP server that a test can slow down, hold or cut, while other tests use that server.
///
/// ```no_run,test_harness
/// use rightsize::modules::{Database, Postgres};
/// use rightsize::{Link, containers};
///
/// containers! {
///     #[shared]
///     Pg: Postgres = Postgres::builder();
///     Db(pg: &Pg): Database = pg.fork();
///     Wire(db: &Db): Link = Link::to(db.url());
/// }
///
/// #[rightsize::test]
/// fn survives_an_outage(wire: &Wire) {
///     let url = wire.url(); // for the code under test
///     wire.cut();
///     // …
///     wire.heal();
/// }
/// ```
///
/// Each fault is in force when its method returns, for open connections too, and lasts until
/// [`heal`](Self::heal). Faults of different kinds combine. A link runs on real time, even if the test's clock is paused.
///
/// Dropping its last clone resets its connections. A failed test prints what was done to it.
///
/// # What passes
///
/// A link keeps the order of bytes, and passes on half-closes and resets. While the server is down,
/// it resets each new client. A second fault of one kind replaces the first.
///
/// A slow reader or a hold makes the sender block, so memory stays bounded: at most 128 KiB for
/// each connection and direction. With a latency or a bandwidth, up to 64 MiB more can be on their
/// way in each direction.
///
/// # Limits
///
/// - A container's published port turns a reset into a close. So a server behind one sees a cut as
///   a close, and its own reset reaches the client as one.
/// - A paused Tokio clock jumps ahead whenever the test waits, so the client's own time-outs then
///   fire at once.
/// - The first link raises the process's soft limit on open files to the hard limit, or at most to
///   65,536. Each connection takes two, or four if it comes from a container on Docker.
/// - On macOS and Windows a cut link accepts new clients and resets them.
#[derive(Clone)]
#[doc(alias = "toxiproxy")]
pub struct Link(Arc<Shared>);

struct Shared {
    target: Target,
    relay: RelayThread,
}

/// Describes a [`Link`].
#[must_use = "a link does nothing until it is started"]
#[derive(Clone)]
pub struct LinkBuilder {
    target: String,
}

impl Link {
    /// Describes a link to the server that a URL or a `host:port` names.
    ///
    /// A URL needs no port if its scheme has a well-known one. The server need not be up yet.
    ///
    /// A URL with several hosts is refused.
    pub fn to(target: impl AsRef<str>) -> LinkBuilder {
        LinkBuilder { target: target.as_ref().to_owned() }
    }

    /// What it was given, with its own host and port in place of the server's.
    pub fn url(&self) -> String {
        self.0.target.through(HOST, self.port())
    }

    /// Like [`url`](Self::url), for a container that has [`with_link`](ContainerBuilder::with_link).
    pub fn internal_url(&self) -> String {
        self.0.target.through(HOST_FROM_CONTAINERS, self.port())
    }

    /// The address at which it listens: `127.0.0.1`.
    pub fn host(&self) -> &str {
        HOST
    }

    /// The port at which it listens. It never changes.
    pub fn port(&self) -> u16 {
        self.0.relay.port()
    }

    /// Adds this time to each round trip, half each way. Connecting takes no longer.
    ///
    /// Up to 64 MiB can be on their way in each direction, so throughput stays as it was.
    pub fn set_latency(&self, latency: Duration) {
        self.0.relay.apply(Fault::Latency(latency));
    }

    /// Lets only so many bytes a second pass each way. Its connections share them.
    pub fn set_bandwidth(&self, bytes_per_second: u64) {
        self.0.relay.apply(Fault::Bandwidth(bytes_per_second));
    }

    /// Lets nothing pass, not even a close, and loses nothing: it all arrives after [`heal`](Self::heal).
    ///
    /// A client can still connect, but the server does not learn of it yet. A sender blocks once its
    /// system's buffers are full.
    pub fn hold(&self) {
        self.0.relay.apply(Fault::Hold);
    }

    /// Resets the open connections at both ends, and refuses new ones.
    pub fn cut(&self) {
        self.0.relay.apply(Fault::Cut);
    }

    /// [Cuts](Self::cut) it once this many more bytes have reached its clients, counted over all connections.
    ///
    /// With 1, the next message reaches the server, and all but the first byte of its reply is
    /// lost. With 0, it is cut at once.
    ///
    /// To test a write that is carried out while its reply is lost, call it with 1 just before a
    /// request that takes one round trip. With sqlx, that is `raw_sql` on a connection that you
    /// already hold: a pool would first ping, and `query` would first prepare.
    ///
    /// The reset waits until the client has taken the bytes before it. A client that goes on
    /// writing without reading gets it after a second, and loses those bytes. On macOS and Windows
    /// it may overtake bytes that a slow client has not read.
    pub fn cut_after(&self, bytes: u64) {
        self.0.relay.apply(Fault::CutAfter(bytes));
    }

    /// Ends all faults, and a [`cut_after`](Self::cut_after) that is still to come.
    pub fn heal(&self) {
        self.0.relay.apply(Fault::Heal);
    }
}

impl LinkBuilder {
    /// Looks the server's name up, and begins to listen.
    pub async fn start(self) -> Result<Link> {
        let target = Target::parse(&self.target)?;
        let addresses = look_up(target.address()).await.map_err(|it| target.not_found(&it))?;
        let timeline = Timeline::new(format_args!("link to {}", target.address()));
        let relay = RelayThread::start(addresses, timeline)?;
        Ok(Link(Arc::new(Shared { target, relay })))
    }
}

#[diagnostic::do_not_recommend]
impl Resource for LinkBuilder {
    type Handle = Link;

    async fn start(self) -> Result<Link, BoxError> {
        Ok(Self::start(self).await?)
    }

    /// A clone that outlives the test must not keep connections to a server that goes next.
    async fn stop(link: &Link) -> Result<(), BoxError> {
        link.0.relay.stop();
        Ok(())
    }
}

impl<M: Module> ContainerBuilder<M> {
    /// Lets the container connect to the link's [`internal_url`](Link::internal_url).
    ///
    /// It needs a backend with [`host_access`](crate::Capabilities::host_access).
    ///
    /// Give the link the server's `url()`, since it is the test's process that connects to the
    /// server. Such a container starts cold, and cannot be reused.
    ///
    /// The container sees a cut as a reset on the native backend, and on Docker on Linux. That
    /// reset waits, for up to a second, until it has taken the bytes before it. On microsandbox it
    /// sees a close, once it has read all that came before. During a cut, a new connection may be
    /// accepted before it fails.
    pub fn with_link(self, link: &Link) -> Self {
        self.with_access_to_host(link.port()).with_adjustment(|builder| {
            if builder.asks_for_reuse() {
                let problem = "a reused container cannot have a link, which ends with the test";
                return Err(Error::invalid(problem, "remove `with_reuse`"));
            }
            Ok(builder)
        })
    }
}

// Neither shows the URL, which may hold a password.
impl Debug for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut link = formatter.debug_struct("Link");
        link.field("port", &self.port()).field("to", &self.0.target.address()).finish()
    }
}

impl Debug for LinkBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LinkBuilder").finish_non_exhaustive()
    }
}
