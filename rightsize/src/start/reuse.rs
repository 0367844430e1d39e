//! Containers that stay running between runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::SystemTime;

use rightsize_backends::{FailureKind, Protocol, State};
use serde::{Deserialize, Serialize};

use super::hooks::{origins, project};
use super::{MappedPorts, Naming, Plan, Request};
use crate::container::{Instance, Owner, wait};
use crate::context::{Connection, is_backend};
use crate::host::{self, HeldLock, json, runtime, settings, timings};
use crate::{Container, Error, Result};

/// This layer's state: a process says only once that reuse is switched off.
static REUSE_IS_OFF_NOTE: Once = Once::new();

/// The contract's record of a reused container.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) name: String,
    image: String,
    ports: BTreeMap<u16, u16>,
    created_iso: String,
    pub(crate) backend: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    udp_ports: BTreeMap<u16, u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) endpoint: Option<String>,
    /// Whose keyed seeds have filled it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seeds: Option<String>,
}

impl Entry {
    /// Another library's entry names no engine.
    pub(crate) fn is_on(&self, connection: &Connection) -> bool {
        is_backend(&self.backend, connection.name)
            && (self.endpoint.is_none() || self.endpoint == connection.backend.endpoint())
    }
}

#[cfg(feature = "cli")]
impl Entry {
    /// Each entry with its path, by hash. One that names a container not its own is left out.
    pub(crate) fn all() -> Vec<(PathBuf, Self)> {
        let entry = |path: PathBuf| {
            let hash = path.file_name()?.to_str()?.strip_suffix(".json")?.get(..12)?;
            let entry: Self = json::read(&path)?;
            (entry.name == container_name(hash)).then_some((path, entry))
        };
        let files = std::fs::read_dir(host::cache_dir().join("reuse")).into_iter().flatten();
        let mut all: Vec<_> = files.flatten().filter_map(|file| entry(file.path())).collect();
        all.sort_by(|one, other| one.0.cmp(&other.0));
        all
    }
}

/// The path of the entry and the name of each container that was ever started for reuse. One whose
/// starter died has no entry.
#[cfg(feature = "cli")]
pub(crate) fn ever_started() -> BTreeMap<PathBuf, String> {
    let files = std::fs::read_dir(host::cache_dir().join("reuse")).into_iter().flatten().flatten();
    let started = |path: PathBuf| {
        let hash = path.file_stem()?.to_str()?.get(..12)?.to_owned();
        let is_hash = hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| (path.with_extension("json"), container_name(&hash)))
    };
    files.filter_map(|file| started(file.path())).collect()
}

pub(super) fn container_name(short_hash: &str) -> String {
    format!("rz-reuse-{short_hash}")
}

pub(crate) fn is_reused(instance: &Instance) -> bool {
    instance.spec.name.starts_with(&container_name(""))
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
    if request.network.is_some() {
        return Err(Error::ReuseConflict { conflict: "join a network" });
    }
    if request.spec.image.get()?.checkpoint().is_some() {
        return Err(Error::ReuseConflict { conflict: "be restored from a checkpoint" });
    }
    if request.has_unkeyed_seed() {
        eprintln!("rightsize: a container with a `seed` is reused only under `with_seed_key`");
    }
    Ok(!request.has_unkeyed_seed())
}

/// The hash is that of the request before it was normalised, which the other libraries see too.
pub(super) async fn adopt_or_start(plan: &Plan, as_written: Request) -> Result<Container> {
    let hash = runtime::run_blocking(move || as_written.reuse_hash()).await?;
    let seeds = owner_of_seeds(plan);
    let (hash, path, _lock) = claim(plan.connection, hash, seeds.as_deref()).await?;
    let naming = Naming::Reuse(hash[..12].to_owned());
    if let Some(container) = adopt(plan, &naming, &path).await? {
        timings().started(&plan.timings_row, "was adopted from an earlier run".to_owned());
        // From now on, an entry that does not say whose it is, is ours.
        if let Some(entry) = json::read::<Entry>(&path).filter(|entry| entry.seeds != seeds) {
            json::write(&path, &Entry { seeds, ..entry })?;
        }
        return Ok(container);
    }
    clear(plan, &hash[..12], &path).await?;
    let container = match plan.start_new(&naming).await {
        // A library that takes no lock has been quicker.
        Err(Error::Backend { failure, operation })
            if failure.kind == FailureKind::AlreadyExists =>
        {
            return adopt(plan, &naming, &path).await?.ok_or(Error::Backend { failure, operation });
        }
        started => started?,
    };
    let ports = |protocol| {
        let ports = container.instance().spec.ports.iter();
        ports.filter(|it| it.protocol == protocol).map(|it| (it.guest, it.host)).collect()
    };
    let entry = Entry {
        name: container.name().to_owned(),
        image: plan.image.shown.clone(),
        ports: ports(Protocol::Tcp),
        created_iso: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        backend: plan.connection.name.to_owned(),
        udp_ports: ports(Protocol::Udp),
        endpoint: plan.connection.backend.endpoint(),
        seeds,
    };
    json::write(&path, &entry)?;
    container.instance().ownership.disown();
    Ok(container)
}

/// Two projects or fixtures may give different seeds the same key. A fixture's name, unlike a place,
/// stays the same when the lines above it are edited.
fn owner_of_seeds(Plan { request, fixture, .. }: &Plan) -> Option<String> {
    let place = |(place, type_name)| (fixture.map_or(place, str::to_owned), type_name);
    let seeds: Vec<_> = origins(&request.seeds).into_iter().map(place).collect();
    (!seeds.is_empty()).then(|| json::digest(&(project(), seeds)))
}

/// Finds this definition's hash and the path of its entry, and locks that.
///
/// The contract has one entry for a hash. Whoever comes second, with other seeds or on another
/// engine, gets one beside it.
async fn claim(
    connection: &Connection,
    hash: String,
    seeds: Option<&str>,
) -> Result<(String, PathBuf, HeldLock)> {
    let (path, lock) = claim_on_engine(connection, &hash).await?;
    let own_hash = json::digest(&(&hash, seeds));
    let is_anothers = json::read::<Entry>(&path)
        .is_some_and(|entry| entry.seeds.is_some() && entry.seeds.as_deref() != seeds);
    if !is_anothers && !entry_paths(connection, &own_hash).iter().any(|path| path.exists()) {
        return Ok((hash, path, lock));
    }
    drop(lock);
    let (path, lock) = claim_on_engine(connection, &own_hash).await?;
    Ok((own_hash, path, lock))
}

async fn claim_on_engine(connection: &Connection, hash: &str) -> Result<(PathBuf, HeldLock)> {
    let [first, own] = entry_paths(connection, hash);
    let lock = host::lock_file(first.with_extension("lock")).await?;
    let is_anothers = json::read::<Entry>(&first).is_some_and(|entry| !entry.is_on(connection));
    Ok((if is_anothers || own.exists() { own } else { first }, lock))
}

fn entry_paths(connection: &Connection, hash: &str) -> [PathBuf; 2] {
    let engine = json::digest(&(connection.name, connection.backend.endpoint()));
    let names = [format!("{hash}.json"), format!("{hash}-{}.json", &engine[..8])];
    names.map(|name| host::cache_dir().join("reuse").join(name))
}

async fn adopt(plan: &Plan, naming: &Naming, path: &Path) -> Result<Option<Container>> {
    let Some(entry) = json::read::<Entry>(path) else { return Ok(None) };
    let recorded_port = |protocol, guest| match protocol {
        Protocol::Tcp => entry.ports.get(&guest).copied(),
        Protocol::Udp => entry.udp_ports.get(&guest).copied(),
    };
    let (host, exposed) = (plan.connection.backend.host(), &plan.request.spec.ports);
    let Some(ports) = MappedPorts::assign(host, exposed, recorded_port) else { return Ok(None) };
    let instance = plan.describe(naming, ports, Owner::Nobody)?.instance;
    if instance.state().await? != Some(State::Running) {
        return Ok(None);
    }
    let container = Container::new(Arc::clone(&instance));
    let adopted =
        runtime::run_to_completion(async move { instance.backend().adopt(&instance.spec).await })
            .await;
    Ok((adopted.is_ok() && wait::until_ready(&container).await.is_ok()).then_some(container))
}

/// Removes whatever holds the name and could not be adopted.
async fn clear(plan: &Plan, short_hash: &str, path: &Path) -> Result<()> {
    let _ = std::fs::remove_file(path);
    let (connection, name) = (plan.connection, container_name(short_hash));
    runtime::run_to_completion(async move {
        let removed = connection.backend.remove(&name).await;
        removed.map_err(|failure| connection.failed(format!("remove `{name}`"), failure))?;
        host::remove_staged(&name);
        Ok(())
    })
    .await
}
