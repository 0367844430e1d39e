//! Test Rust programs against real services, in containers that start fast and never leak.
//!
//! [`containers!`] declares fixtures, and [`#[rightsize::test]`](macro@test) starts those that a
//! test asks for and removes them afterwards.
//!
//! ```no_run,test_harness
//! use rightsize::{Container, Wait, containers};
//!
//! containers! {
//!     Web: Container = Container::builder("nginx:1.27")
//!         .with_exposed_port(80)
//!         .waiting_for(Wait::for_http("/"));
//! }
//!
//! #[rightsize::test]
//! fn accepts_connections(web: &Web) -> Result<(), rightsize::BoxError> {
//!     std::net::TcpStream::connect((web.host(), web.mapped_port(80)?))?;
//!     Ok(())
//! }
//! ```
//!
//! Everything works without the macros too: start at [`Container::builder`], or at the ready-made
//! servers in [`modules`]. `RIGHTSIZE_BACKEND` chooses what runs the containers.

// The layers, from the bottom up. Each imports only from those before it, and a test holds that
// order.
mod error;

mod host;

mod context;

mod cleanup;

mod spec;

mod image;

mod network;

mod volume;

mod container;

mod start;

mod builder;

mod fixture;

pub mod modules;

mod link;

#[cfg(feature = "compose")]
mod compose;

#[cfg(feature = "contract")]
pub mod contract;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

// The macros name this crate by its absolute path, in our own code too.
extern crate self as rightsize;

pub use builder::{AsContainer, ContainerBuilder, Module, Plain};
pub use cleanup::{ExitDelay, backend_name, capabilities};
#[cfg(feature = "compose")]
pub use compose::{Compose, ComposeBuilder};
pub use container::{
    Checkpoint, Container, Exec, ExecOutput, LogStream, Timeline, Wait, diagnostics,
};
pub use error::{BoxError, Error, Result};
pub use fixture::{Fixture, Fixtures, Resource, start};
pub use host::runtime::block_on;
pub use host::scale_timeout;
pub use link::{Link, LinkBuilder};
pub use network::Network;
pub use rightsize_backends::{Capabilities, Failure, FailureKind, PullPolicy, Signal, Subnet};
pub use spec::{Files, Image};
pub use start::{MappedPorts, Twins};
pub use volume::Volume;

/// Declares fixtures: types that tests ask for by reference.
///
/// `attributes visibility Name[(name: &Fixture, ...)]: Handle = expression;`
///
/// The expression gives a [`Resource`], or is an `async` block that gives the handle itself, on the
/// test's own runtime. Either may use `?`. `Name` is `Clone` and derefs to the handle.
/// Each test gets an instance of its own, unless the fixture is `#[shared]`: then one starts on
/// first use and serves the whole run. A cycle, a shared `async` block, or a shared fixture that
/// depends on a per-test one, does not compile.
///
/// ```
/// use rightsize::{Container, Network, containers};
///
/// containers! {
///     #[shared]
///     pub Net: Network = Network::new();
///
///     #[shared]
///     pub Upstream(net: &Net): Container = Container::builder("nginx:1.27").with_network(net);
///
///     pub Proxy(net: &Net, upstream: &Upstream): Container = Container::builder("my-proxy")
///         .with_network(net)
///         .with_env("UPSTREAM", upstream.internal_addr(80)?)
///         .with_exposed_port(8080);
///
///     pub Client(proxy: &Proxy): tokio::net::TcpStream =
///         async { tokio::net::TcpStream::connect(proxy.mapped_addr(8080)?).await? };
/// }
/// ```
///
/// If this crate has been renamed, begin with `crate = path;`.
pub use rightsize_macros::containers;
/// Marks a test whose parameters are [fixtures](containers!).
///
/// They start before the test, dependencies first and the rest at once, and are torn down in
/// reverse. If the test fails, its output shows each container's last lines.
///
/// `name: &Fixture` gives the fixture. `#[fixture(Name)] name: Handle` gives a clone of its handle, or
/// with `&Handle` a reference. `#[fixture(One, Other)]` makes a test for each, named `function::one`
/// and `function::other`.
///
/// The test may be `async`, and may return `()` or a `Result`. An async one gets a Tokio runtime of
/// its own, with the options of `#[tokio::test]`: `flavor`, `worker_threads`, `start_paused` and
/// `name`. `crate = path` names this crate if it has been renamed.
///
/// ```no_run,test_harness
/// # rightsize::containers! { Shell: rightsize::Container = rightsize::Container::builder("busybox"); }
/// #[rightsize::test(flavor = "multi_thread", worker_threads = 2)]
/// async fn runs_a_command(shell: &Shell) -> rightsize::Result<()> {
///     assert_eq!(shell.exec(["echo", "hi"]).await?.check()?, "hi\n");
///     Ok(())
/// }
/// ```
pub use rightsize_macros::test;

/// For the macros' expansions. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::fixture::{
        AnyHandle, Definition, Kind, Launch, Lease, Leases, Outcome, RuntimeOptions, Started, Test,
        TestRuntime,
    };
}
