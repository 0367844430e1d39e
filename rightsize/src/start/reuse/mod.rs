//! Containers that stay running between runs.

mod entry;

use std::sync::{Arc, Once};
use std::time::SystemTime;

use rightsize_backends::{ContainerSpec, FailureKind, Protocol, State};

use self::entry::Slot;
#[cfg(feature = "cli")]
pub(crate) use self::entry::{Entry, ever_started};
use super::hooks::{origins, project};
use super::{MappedPorts, Naming, Plan, Request};
use crate::container::{Owner, wait};
use crate::context::REUSED_PREFIX;
use crate::host::process::machine;
use crate::host::{json, runtime, settings, timings};
use crate::{Container, Error, Result};

/// This layer's state: a process says only once that reuse is switched off.
static REUSE_IS_OFF_NOTE: Once = Once::new();

pub(super) fn container_name(short_hash: &str) -> String {
    format!("{REUSED_PREFIX}{short_hash}")
}

pub(super) fn is_active(request: &Request) -> Result<bool> {
    if !request.spec.caching.reuse {
        return Ok(false);
    }
    if !settings().reuse {
        let note = "rightsize: `with_reuse` needs `RIGHTSIZE_REUSE` to be exactly `true` or `1`";
        REUSE_IS_OFF_NOTE.call_once(|| eprintln!("{note}"));
        return Ok(false);
    }
    request.check_reusable()?;
    if request.spec.image.get()?.checkpoint().is_some() {
        return Err(Error::ReuseConflict { conflict: "be restored from a checkpoint" });
    }
    if request.has_unkeyed_seed() {
        eprintln!("rightsize: a container with a `seed` is reused only under `with_seed_key`");
    }
    Ok(!request.has_unkeyed_seed())
}

/// Names the reused container that has one of the plan's fixed ports, if that is why it has failed.
pub(super) async fn explain_taken_port(plan: &Plan, error: Error) -> Error {
    let (connection, fixed) = (plan.connection, &plan.request.spec.ports.fixed);
    for (_, entry) in entry::Entry::all().into_iter().filter(|(_, it)| it.is_on(connection)) {
        let Some(port) = entry.ports.values().find(|port| fixed.values().any(|it| it == *port))
        else {
            continue;
        };
        let name = entry.name.clone();
        let state = runtime::run_cancellable(async move { connection.backend.state(&name).await });
        if matches!(state.await, Ok(Some(State::Running | State::Paused))) {
            return Error::invalid(
                format!(
                    "host port {port} is taken by `{}` ({}), which an earlier run has left for reuse \
                     under another definition",
                    entry.name, entry.image
                ),
                "remove it with `rightsize prune --reused`, or choose another port",
            );
        }
    }
    error
}

/// The hash is that of the request before it was normalised, which the other libraries see too.
pub(super) async fn adopt_or_start(plan: &Plan, as_written: Request) -> Result<Container> {
    let hash = runtime::run_blocking(move || as_written.reuse_hash()).await?;
    let slot = Slot::claim(plan.connection, hash, owner_of_seeds(plan).as_deref()).await?;
    let naming = Naming::Reuse(slot.hash[..12].to_owned());
    if let Some(container) = adopt(plan, &naming, &slot).await? {
        return Ok(container);
    }
    clear(plan, &slot).await?;
    let container = match plan.start_new(&naming).await {
        // A library that takes no lock has been quicker.
        Err(Error::Backend { failure, operation })
            if failure.kind == FailureKind::AlreadyExists =>
        {
            return adopt(plan, &naming, &slot).await?.ok_or(Error::Backend { failure, operation });
        }
        started => started?,
    };
    let created = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    record(plan, &slot, &container.instance().spec, created)?;
    container.instance().ownership.disown();
    Ok(container)
}

async fn adopt(plan: &Plan, naming: &Naming, slot: &Slot) -> Result<Option<Container>> {
    let Some(entry) = slot.entry() else { return Ok(None) };
    let recorded_port = |protocol, guest| match protocol {
        Protocol::Tcp => entry.ports.get(&guest).copied(),
        Protocol::Udp => entry.udp_ports.get(&guest).copied(),
    };
    let (host, exposed) = (plan.connection.backend.host(), &plan.request.spec.ports);
    let Some(ports) = MappedPorts::assign(host, exposed, recorded_port) else { return Ok(None) };
    let instance = plan.describe(naming, ports, None, Owner::Nobody)?.instance;
    let is_stale = entry.unhashed.as_ref().is_some_and(|it| *it != unhashed(plan, &instance.spec));
    if is_stale || instance.state().await? != Some(State::Running) {
        return Ok(None);
    }
    let container = Container::new(Arc::clone(&instance));
    let adopted =
        runtime::run_to_completion(async move { instance.backend().adopt(&instance.spec).await });
    if adopted.await.is_err() || wait::until_ready(&container).await.is_err() {
        return Ok(None);
    }
    // An entry that does not say whose it is belongs to its first adopter.
    if entry.unhashed.is_none() {
        record(plan, slot, &container.instance().spec, entry.created_iso)?;
    }
    container.instance().print_later_output_live().await;
    timings().started(&plan.timings_row, "was adopted from an earlier run".to_owned());
    Ok(Some(container))
}

fn record(plan: &Plan, slot: &Slot, spec: &ContainerSpec, created_iso: String) -> Result<()> {
    let ports = |protocol| {
        let ports = spec.ports.iter().filter(|port| port.protocol == protocol);
        ports.map(|port| (port.guest, port.host)).collect()
    };
    let entry = entry::Entry {
        name: spec.name.clone(),
        image: plan.request.spec.image.get()?.to_string(),
        ports: ports(Protocol::Tcp),
        created_iso,
        backend: plan.connection.name.to_owned(),
        udp_ports: ports(Protocol::Udp),
        endpoint: plan.connection.backend.endpoint(),
        machine: Some(machine()),
        seeds: owner_of_seeds(plan),
        unhashed: Some(unhashed(plan, spec)),
    };
    json::write(&slot.path, &entry)
}

/// Two projects or fixtures may give different seeds the same key. A fixture's path, unlike a place,
/// stays the same when the lines above it are edited.
fn owner_of_seeds(Plan { request, fixture_path, .. }: &Plan) -> Option<String> {
    let place = |(place, type_name)| (fixture_path.clone().unwrap_or(place), type_name);
    let seeds: Vec<_> = origins(&request.seeds).into_iter().map(place).collect();
    (!seeds.is_empty()).then(|| json::digest(&(project(), seeds)))
}

fn unhashed(plan: &Plan, spec: &ContainerSpec) -> String {
    let workload = (&spec.env, &spec.entrypoint, &spec.command, &spec.user, &spec.workdir);
    json::digest(&(&plan.image.info.id, workload))
}

/// Removes whatever holds the name and could not be adopted.
async fn clear(plan: &Plan, slot: &Slot) -> Result<()> {
    let _ = std::fs::remove_file(&slot.path);
    let (connection, name) = (plan.connection, container_name(&slot.hash[..12]));
    runtime::run_to_completion(async move {
        let removed = connection.backend.remove(&name).await;
        removed.map_err(|failure| connection.failed(format!("remove `{name}`"), failure))?;
        connection.remove_staged(&name);
        Ok(())
    })
    .await
}
