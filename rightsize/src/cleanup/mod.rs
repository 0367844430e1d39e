//! Nothing is left behind, however a process ends.
//!
//! Whatever is about to be created is first written to a [`Ledger`]. A normal exit removes what is
//! still listed, the keeper does so after any other, and if the keeper dies too, the next run's
//! sweep does.

mod common;
mod deferred;
mod exit;
mod keeper;
mod latecomers;
mod ledger;
mod reap;
mod startup;
pub(crate) mod sweep;
mod timings;
mod witness;

use std::sync::LazyLock;

use rightsize_backends::Capabilities;
use tokio::sync::OnceCell;

pub(crate) use self::common::{Common, Usage};
use self::deferred::Deferred;
pub(crate) use self::deferred::{defer, expect_deferrals};
pub use self::exit::ExitDelay;
use self::exit::ExitHook;
pub(crate) use self::exit::at_exit;
use self::keeper::Keepers;
pub(crate) use self::ledger::{Kind, Ledger};
use crate::Result;
use crate::context::{Connection, context};
use crate::host::runtime;

/// This layer's state.
#[derive(Default)]
struct Cleanup {
    first_sweep: OnceCell<()>,
    keepers: Keepers,
    exit: ExitHook,
    deferred: Deferred,
}

static CLEANUP: LazyLock<Cleanup> = LazyLock::new(Cleanup::default);

/// The connection to the backend. Before its first use, what dead runs have left is swept up.
pub(crate) async fn connect() -> Result<&'static Connection> {
    let connection = context().connect().await?;
    if !CLEANUP.first_sweep.initialized() {
        CLEANUP.exit.install();
        let sweep = CLEANUP.first_sweep.get_or_init(|| sweep::sweep(connection));
        runtime::run_to_completion(sweep).await;
    }
    Ok(connection)
}

/// Makes this what [`connect`] gives, with no sweep.
#[cfg(feature = "cli")]
pub(crate) fn use_without_sweep(connection: Connection) {
    context().use_connection(connection);
    let _ = CLEANUP.first_sweep.set(());
}

/// What the backend in use can do.
///
/// ```no_run
/// # async fn example() -> rightsize::Result<()> {
/// if !rightsize::capabilities().await?.partition {
///     return Ok(()); // This test has nothing to check on such a backend.
/// }
/// # Ok(()) }
/// ```
pub async fn capabilities() -> Result<Capabilities> {
    Ok(connect().await?.backend.capabilities())
}

/// The name of the backend in use, as `RIGHTSIZE_BACKEND` spells it.
pub async fn backend_name() -> Result<&'static str> {
    Ok(connect().await?.name)
}
