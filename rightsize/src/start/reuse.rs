//! Containers that stay running between runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Once};
use std::time::SystemTime;

use rightsize_backends::{FailureKind, Protocol, State, host};
use serde::{Deserialize, Serialize};

use super::{MappedPorts, Naming, Plan};
use crate::builder::Blueprint;
use crate::container::Tenure;
use crate::engine::{self, lock};
use crate::settings::settings;
use crate::{Container, Error, Result, files, json, wait};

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
}

#[cfg(feature = "cli")]
impl Entry {
    /// Each entry with its path, by hash. One that names a container not its own is left out.
    pub(crate) fn all() -> Vec<(std::path::PathBuf, Self)> {
        let entry = |path: std::path::PathBuf| {
            let hash = path.file_name()?.to_str()?.strip_suffix(".json")?.get(..12)?;
            let entry: Self = json::read(&path)?;
            (entry.name == Naming::Reuse(hash.to_owned()).next().0).then_some((path, entry))
        };
        let files = std::fs::read_dir(host::cache_dir().join("reuse")).into_iter().flatten();
        let mut all: Vec<_> = files.flatten().filter_map(|file| entry(file.path())).collect();
        all.sort_by(|one, other| one.0.cmp(&other.0));
        all
    }
}

/// The path of the entry and the name of each container that was ever started for reuse. One whose
/// starter died has no entry, and an entry names only the last backend that was used.
#[cfg(feature = "cli")]
pub(crate) fn ever_started() -> BTreeMap<std::path::PathBuf, String> {
    let files = std::fs::read_dir(host::cache_dir().join("reuse")).into_iter().flatten().flatten();
    let started = |path: std::path::PathBuf| {
        let hash = path.file_stem()?.to_str()?.get(..12)?.to_owned();
        let is_hash = hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| (path.with_extension("json"), Naming::Reuse(hash).next().0))
    };
    files.filter_map(|file| started(file.path())).collect()
}

pub(super) fn is_active(blueprint: &Blueprint) -> Result<bool> {
    static NOTED: Once = Once::new();
    if !blueprint.reuse {
        return Ok(false);
    }
    if !settings().reuse {
        let note = "rightsize: `with_reuse` needs `RIGHTSIZE_REUSE` to be exactly `true` or `1`";
        NOTED.call_once(|| eprintln!("{note}"));
        return Ok(false);
    }
    if blueprint.network.is_some() {
        return Err(Error::ReuseConflict { conflict: "join a network" });
    }
    if blueprint.image()?.checkpoint().is_some() {
        return Err(Error::ReuseConflict { conflict: "be restored from a checkpoint" });
    }
    if blueprint.has_unkeyed_seed() {
        eprintln!("rightsize: a container with a `seed` is reused only under `with_seed_key`");
    }
    Ok(!blueprint.has_unkeyed_seed())
}

/// The hash is that of the blueprint as it was `written`, which the other libraries see too.
pub(super) async fn adopt_or_start(plan: &Plan, written: Blueprint) -> Result<Container> {
    let hash = engine::blocking(move || written.hash()).await?;
    let path = host::cache_dir().join("reuse").join(format!("{hash}.json"));
    let naming = Naming::Reuse(hash[..12].to_owned());
    let _lock = engine::lock_file(path.with_extension("lock")).await?;
    if let Some(container) = adopt(plan, &naming, &path).await? {
        return Ok(container);
    }
    clear(plan, &naming, &path).await?;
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
    };
    json::write(&path, &entry)?;
    *lock(&container.instance().tenure) = Tenure::Free;
    Ok(container)
}

async fn adopt(plan: &Plan, naming: &Naming, path: &Path) -> Result<Option<Container>> {
    let ports = json::read(path).and_then(|entry: Entry| {
        MappedPorts::assign(plan.connection.backend.host(), &plan.blueprint, |protocol, guest| {
            if protocol == Protocol::Udp { &entry.udp_ports } else { &entry.ports }
                .get(&guest)
                .copied()
        })
    });
    let Some(ports) = ports else { return Ok(None) };
    let instance = plan.instance(&plan.blueprint.knowing(&ports)?, naming, ports, Tenure::Free);
    if instance.state().await? != Some(State::Running) {
        return Ok(None);
    }
    let container = Container::new(Arc::clone(&instance));
    let adopted =
        engine::finish(async move { instance.backend().adopt(&instance.spec).await }).await;
    Ok((adopted.is_ok() && wait::until_ready(&container).await.is_ok()).then_some(container))
}

/// Removes whatever holds the name and could not be adopted.
async fn clear(plan: &Plan, naming: &Naming, path: &Path) -> Result<()> {
    let _ = std::fs::remove_file(path);
    let (connection, (name, _)) = (plan.connection, naming.next());
    engine::finish(async move {
        let removed = connection.backend.remove(&name).await;
        removed.map_err(|failure| connection.failed(format!("remove `{name}`"), failure))?;
        files::unstage(&name);
        Ok(())
    })
    .await
}
