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
//! These pages give the details of each type and method. The manual, in the repository's `docs`
//! folder, has a tutorial and guides. `RIGHTSIZE_BACKEND` chooses what runs the containers.
//!
//! # Where to start
//!
//! | to | see |
//! |---|---|
//! | declare what tests need | [`containers!`], [`#[rightsize::test]`](macro@test), [`start()`] |
//! | run a database, a cache or a broker | [`modules`] |
//! | run any image | [`Container`], [`ContainerBuilder`], [`Image`], [`Wait`], [`Files`] |
//! | connect containers | [`Network`], [`Volume`] |
//! | start a Compose file | `Compose`, with the feature `compose` |
//! | cause an outage | [`Link`], [`Network::partition`], [`Container::halt`] |
//! | add a server or a fixture of your own | [`Module`], [`Resource`] |
//!
//! # Cargo features
//!
//! An item that needs a feature says so, and is in these pages only if that feature is on.
//!
//! | feature | default | gives |
//! |---|---|---|
//! | `docker`, `native`, `microsandbox` | on | those backends |
//! | `kubernetes` or `kubernetes-any-version` | off | the Kubernetes backend |
//! | `postgres`, `redis` | on | those [`modules`] |
//! | `mariadb`, `memcached`, `minio`, `mongodb`, `mysql`, `nats`, `rabbitmq`, `valkey` | off | those [`modules`] |
//! | `compose` | off | `Compose`, `ComposeBuilder` and `ContainerBuilder::with_compose_service` |
//! | `contract` | off | the module `contract`, which tests a backend of your own |
//! | `cli` | off | the `rightsize` command |

#![cfg_attr(docsrs, feature(doc_cfg))]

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
/// Imports and privacy work as usual. A dependency is written like a parameter of a
/// [test](macro@test), but names only one fixture. If this crate has been renamed, begin with
/// `crate = path;`.
///
/// # Values
///
/// A fixture whose expression is an `async` block is a *value*.
///
/// - The block gives the handle with no `Ok` around it. `?`, `bail!`, `ensure!` and
///   `return Err(error.into())` fail the fixture. A `return` within any other macro's arguments
///   needs its `Ok`.
/// - The handle must be `Send` and `Sync`, so put a single connection in a `Mutex`.
/// - What the block and its tasks print, and any panic in them, is in the test's output.
/// - When the test ends, the tasks end first. Then each value is dropped, before the fixtures that it
///   depends on. A panic in its `Drop` fails the test, which is how a mock server reports a call that
///   never came.
///
/// # Arrays
///
/// The members of an array or a `Vec` of resources start at once. If one fails, the others are
/// removed. Reports call them `Nodes[0]`, `Nodes[1]` and so on.
///
/// # Sharing
///
/// The processes of a run share an instance if the fixture's name, place in the source, settings and
/// dependencies are all equal. Each process evaluates the expression, so one that gives another result
/// each time, such as a random password, gives each process an instance of its own.
///
/// One process starts the fixture, and the others adopt it once it is ready. If that process dies
/// first, the next one takes over. If a shared container dies, later tests fail at once with its exit
/// code and last lines.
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
///
/// # Several fixtures for one parameter
///
/// Several such parameters give a test for each combination, such as `function::db_15_valkey`, up to
/// 1,024. Where the handles' types differ, the parameter may be `impl Trait`.
///
/// # Runtimes
///
/// `flavor` is `"current_thread"` (the default), `"multi_thread"` or `"local"`. A test that is not
/// `async` gets a runtime for its values too, whose tasks go on while the test blocks. `start_paused`
/// takes effect once the values are made.
///
/// # Failures
///
/// A fixture that cannot start fails the test, even under `#[should_panic]`, and its other per-test
/// fixtures that are still starting are cancelled. A resource that cannot stop is reported, and
/// never changes the test's result.
///
/// # Other attributes
///
/// They pass through. Put `serial_test` and `test-log` below this one. Put `rstest` above it, and write
/// the fixtures as `#[ignore] db: &Db`, since it does not pass `#[fixture]` on.
pub use rightsize_macros::test;

/// For the macros' expansions. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::fixture::{
        AnyHandle, Definition, Kind, Launch, Lease, Leases, Outcome, RuntimeOptions, Started, Test,
        TestRuntime,
    };
}
