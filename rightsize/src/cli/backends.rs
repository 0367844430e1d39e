//! Connections that sweep nothing, since looking must not remove what `RIGHTSIZE_KEEP` has spared.

use rightsize_backends::Driver;

use super::Outcome;
use crate::context::{Connection, is_backend};
use crate::host::settings;

/// The driver for a backend's name as a record spells it.
pub(super) fn driver(stored: &str) -> Option<&'static Driver> {
    Driver::all().find(|driver| is_backend(stored, driver.name()))
}

/// Whether `RIGHTSIZE_BACKEND` leaves this backend in play.
pub(super) fn is_selected(stored: &str) -> bool {
    settings().backend.as_ref().is_none_or(|named| is_backend(stored, named))
}

pub(super) async fn connect(stored: &str) -> Outcome<Connection> {
    let driver = driver(stored).ok_or_else(|| format!("this build has no `{stored}` backend"))?;
    let name = driver.name();
    let backend = driver.connect().await;
    let backend = backend.map_err(|why| format!("the `{name}` backend is not usable: {why}"))?;
    Ok(Connection { name, backend })
}
