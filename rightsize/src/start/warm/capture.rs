//! Caching a container's state, if it can be shown that nothing is lost on the way.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rightsize_backends::Changes;

use super::cache::{self, NewState};
use super::inventory::Inventory;
use crate::container::{Instance, run_user_code};
use crate::error::Chain;
use crate::host::{runtime, settings};
use crate::start::{Plan, Request};
use crate::{Container, Result, Signal, Wait};

const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// Shells and JVMs report the signal that they were asked to stop by.
const CLEAN_EXITS: [i32; 3] = [0, 128 + Signal::Interrupt as i32, 128 + Signal::Terminate as i32];

/// What a backend makes anew for each container.
const NOT_FROM_THE_IMAGE: [&str; 6] =
    ["/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"];

/// Why a state is not cached.
pub(super) enum Refusal {
    /// This time only.
    Passing(String),
    /// It would be the same next time.
    Lasting(String),
    /// The same, and the halt may have cost this container a part of its set-up.
    Spoilt(String),
}

/// The paths that a backend packs for a container that has never run, such as those in its volumes.
#[derive(Clone)]
pub(in crate::start) struct Baseline(Arc<BTreeSet<PathBuf>>);

impl Baseline {
    /// Runs on the I/O runtime.
    pub(in crate::start) async fn of(instance: &Instance) -> Result<Self> {
        let failed = |failure| instance.backend_error("list the files of", failure);
        let changes = instance.backend().changes(&instance.spec.name).await.map_err(failed)?;
        let paths = runtime::run_blocking(move || paths_in(&changes)).await;
        Ok(Self(Arc::new(paths.map_err(|error| failed(error.into()))?)))
    }
}

/// Halts the container, so that its files are of one moment, caches them, and resumes it.
pub(super) async fn capture(
    plan: &Plan,
    container: &Container,
    baseline: &Baseline,
    key: &str,
) -> Result<(), Refusal> {
    let before = describe(&plan.request, container).await.map_err(Refusal::Lasting)?;
    let inventory = Inventory::of(container).await;
    halt(container, plan.request.spec.caching.warm_signal).await.map_err(Refusal::Spoilt)?;
    let state = pack(&plan.request, container, baseline, key).await;
    if container.resume().await.is_err() {
        return Err(Refusal::Spoilt("it does not come up again after a halt".to_owned()));
    }
    if describe(&plan.request, container).await.map_err(Refusal::Spoilt)? != before {
        return Err(Refusal::Spoilt("its set-up leaves something that a halt loses".to_owned()));
    }
    if let Some(lost) = inventory.missing_from(container).await {
        return Err(Refusal::Spoilt(format!("its set-up leaves `{lost}`, which a halt loses")));
    }
    let state = state?;
    runtime::run_blocking(move || {
        state.publish().map_err(not_written)?;
        cache::evict(settings().warm_limit_bytes);
        Ok(())
    })
    .await
}

/// What the module's checks say that the server holds.
async fn describe(request: &Request, container: &Container) -> Result<Vec<String>, String> {
    let mut descriptions = Vec::new();
    for check in &request.warm_checks {
        let (check, container) = (check.hook.clone(), container.clone());
        let description = run_user_code(move || check(container)).await;
        descriptions.push(description.map_err(|reason| Chain(&*reason).to_string())?);
    }
    Ok(descriptions)
}

async fn halt(container: &Container, signal: Option<Signal>) -> Result<(), String> {
    const KILLED: i32 = 128 + Signal::Kill as i32;
    if let Some(signal) = signal {
        container.signal(signal).await.map_err(|error| error.to_string())?;
        // If it goes on running, the halt ends it.
        let _ = container.wait_for(Wait::for_exit().within(SHUTDOWN_GRACE)).await;
    }
    let halted = container.instance().halt(SHUTDOWN_GRACE).await;
    halted.map_err(|error| error.to_string())?;
    match container.wait_for_exit().await.map_err(|error| error.to_string())? {
        code if CLEAN_EXITS.contains(&code) => Ok(()),
        KILLED => Err("it does not end on its stop signal".to_owned()),
        code => Err(format!("it exits with code {code} on its stop signal")),
    }
}

async fn pack(
    request: &Request,
    container: &Container,
    baseline: &Baseline,
    key: &str,
) -> Result<NewState, Refusal> {
    let instance = Arc::clone(container.instance());
    let changes = async move { instance.backend().changes(&instance.spec.name).await };
    let changes = runtime::run_cancellable(changes).await.map_err(not_written)?;
    let (request, baseline, key) = (request.clone(), baseline.clone(), key.to_owned());
    runtime::run_blocking(move || {
        ensure_complete(&request, &changes, &baseline)?;
        let state = write(&request, &changes, &key)?;
        if state.size() > settings().warm_limit_bytes {
            return Err(Refusal::Passing("its state is over `RIGHTSIZE_WARM_LIMIT_MB`".to_owned()));
        }
        Ok(state)
    })
    .await
}

/// A state is unpacked over the image, so it can add and change, but not delete.
fn ensure_complete(request: &Request, changes: &Changes, before: &Baseline) -> Result<(), Refusal> {
    let after = paths_in(changes).map_err(not_written)?;
    let deleted = changes.deleted.iter().map(Path::new);
    if let Some(path) = deleted.chain(before.0.difference(&after).map(|it| &**it)).next() {
        return Err(Refusal::Lasting(format!("its set-up deletes `{}`", path.display())));
    }
    // A server that has saved nothing has kept its state in memory.
    let directories = &request.spec.caching.warm_directories;
    if !after.iter().any(|path| directories.iter().any(|it| path.starts_with(it))) {
        return Err(Refusal::Lasting(format!(
            "it writes nothing to `{}`",
            directories.join("`, `")
        )));
    }
    Ok(())
}

fn write(request: &Request, changes: &Changes, key: &str) -> Result<NewState, Refusal> {
    // Each container gets them again, and nothing can be unpacked over them.
    let mut read_only = BTreeSet::new();
    for copy in request.spec.storage.copies.iter().filter(|copy| !copy.files.writable) {
        let walked = copy.files.walk(&mut |entry| {
            read_only.insert(PathBuf::from(copy.guest_path.clone() + entry.suffix));
            Ok(())
        });
        walked.map_err(not_written)?;
    }
    // A directory takes what is in it along.
    let is_excluded = |path: &Path| {
        NOT_FROM_THE_IMAGE.iter().any(|it| path == Path::new(it))
            || request.warm_exclusions.iter().any(|excludes| (excludes.hook)(path))
    };
    let keeps = |entry: &Path| {
        let path = in_guest(entry);
        !read_only.contains(&path) && !path.ancestors().any(is_excluded)
    };
    NewState::write(key, &changes.archive, keeps).map_err(not_written)
}

/// Leaves the archive at its start.
fn paths_in(Changes { archive, .. }: &Changes) -> io::Result<BTreeSet<PathBuf>> {
    let mut entries = tar::Archive::new(archive);
    let paths = entries.entries_with_seek()?.map(|entry| Ok(in_guest(&entry?.path()?))).collect();
    (&*archive).rewind().and(paths)
}

fn in_guest(entry: &Path) -> PathBuf {
    Path::new("/").join(entry).components().collect()
}

fn not_written(error: impl Display) -> Refusal {
    Refusal::Passing(format!("its state cannot be written: {error}"))
}
