//! What the backend cannot do is refused before any work.

use crate::builder::{Blueprint, engine_options};
use crate::connection::Connection;
use crate::{Error, Result};

/// The contract puts these before every other error.
pub(super) fn check_first(connection: &Connection, blueprint: &Blueprint) -> Result<()> {
    if blueprint.isolated && !connection.backend.capabilities().hardware_isolated {
        return Err(Error::IsolationRequired { backend: connection.name });
    }
    blueprint.image()?.checkpoint().map_or(Ok(()), |it| it.ensure_usable(connection))
}

pub(super) fn check_capabilities(connection: &Connection, blueprint: &Blueprint) -> Result<()> {
    let can = connection.backend.capabilities();
    for (asked, capable, feature) in [
        (!blueprint.udp_ports.is_empty(), can.udp, "UDP ports"),
        (!blueprint.mounts.is_empty(), can.host_mounts, "mounts"),
        (!blueprint.host_access.is_empty(), can.host_access, "access to the host"),
        (blueprint.memory_limit_mb.is_some(), can.memory_limit, "memory limits here"),
    ] {
        connection.require(capable || !asked, feature)?;
    }
    for option in &blueprint.engine_options {
        connection.require(can.engine_options, engine_options::method_of(option))?;
    }
    // The contract has these boot on every backend.
    for (asked, capable, method) in [
        (blueprint.disk_limit_mb.is_some(), can.disk_limit, "with_disk_limit_mb"),
        (blueprint.tmpfs_root_mb.is_some(), can.tmpfs_root, "with_tmpfs_root_mb"),
        (blueprint.network_disabled, can.network_disabled, "with_network_disabled"),
    ] {
        if asked && !capable {
            eprintln!("rightsize: `{method}` has no effect on the `{}` backend", connection.name);
        }
    }
    Ok(())
}
