//! Warm starts: a server's directories, cached as they are after its first set-up.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rightsize_backends::oci::file_archive::Packer;
use rightsize_backends::{EngineOption, FailureKind};

use super::Plan;
use super::request::Exclusion;
use crate::container::Instance;
use crate::host::{self, Lock, json, runtime, settings};
use crate::spec::{Spec, Storage, is_within};
use crate::{Container, Error, Result, Signal};

/// Part of each key. A release that stores something else changes it, and starts cold once.
const FORMAT: u32 = 1;

/// A state is only as good as the shutdown before it.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

const KILLED: i32 = 128 + Signal::Kill as i32;

pub(super) enum CacheLookup {
    /// This container neither starts from a state nor leaves one.
    Disabled,
    Hit(CachedState),
    Miss(PendingEntry),
}

/// It is open, so an eviction cannot take it from us.
pub(super) struct CachedState {
    path: PathBuf,
    file: File,
}

/// A state that this start is to cache. Other starts that want the same one wait for it.
pub(super) struct PendingEntry {
    path: PathBuf,
    directories: Vec<String>,
    exclusions: Vec<Exclusion>,
    _lock: Lock,
}

pub(super) async fn look_up(plan: &Plan) -> Result<CacheLookup> {
    let directories = plan.request.spec.caching.warm_directories.clone();
    let is_enabled = settings().warm && settings().warm_limit_bytes > 0 && !directories.is_empty();
    if !(is_enabled && has_a_key(plan) && can_be_captured(plan)) {
        return Ok(CacheLookup::Disabled);
    }
    let path = directory().join(format!("{}.tar", key(plan).await?));
    if let Some(state) = CachedState::open(&path) {
        return Ok(CacheLookup::Hit(state));
    }
    host::create_private(&directory()).map_err(Error::io("create", &directory()))?;
    let lock = host::lock_file(path.with_extension("lock")).await?;
    // Whoever held the lock may have cached it meanwhile.
    if let Some(state) = CachedState::open(&path) {
        return Ok(CacheLookup::Hit(state));
    }
    let exclusions = plan.request.warm_exclusions.iter().map(|it| it.hook.clone()).collect();
    Ok(CacheLookup::Miss(PendingEntry { path, directories, exclusions, _lock: lock }))
}

/// A mounted folder or volume can change at any time, and a closure cannot be hashed. So a
/// container that has one is never cached. Nor is one that is restored from a checkpoint.
fn has_a_key(Plan { request, image, .. }: &Plan) -> bool {
    let is_volume = |option: &EngineOption| matches!(option, EngineOption::Volume(..));
    // Named in full, so that a new kind of storage must be judged here.
    let Storage { mounts, copies: _, tmpfs: _ } = &request.spec.storage;
    mounts.is_empty()
        && !request.spec.engine_options.iter().any(is_volume)
        && request.port_hooks.is_empty()
        && !image.is_checkpoint
}

/// The files are copied while the container is halted, and a tmpfs is empty by then.
fn can_be_captured(plan: &Plan) -> bool {
    let Spec { storage, limits, caching, .. } = &plan.request.spec;
    let is_in_memory = |directory: &String| {
        storage.is_mounted_over(directory)
            || storage.tmpfs.iter().any(|tmpfs| is_within(&tmpfs.guest_path, directory))
    };
    plan.connection.backend.capabilities().restart
        && limits.tmpfs_root_mb.is_none()
        && !caching.warm_directories.iter().any(is_in_memory)
}

async fn key(plan: &Plan) -> Result<String> {
    let (request, image_id) = (plan.request.clone(), plan.image.info.id.clone());
    let request_key = runtime::run_blocking(move || request.warm_key(&image_id)).await?;
    let backend = (plan.connection.name, plan.connection.backend.endpoint());
    let cached_hooks = plan.set_up().cacheable.len();
    Ok(json::digest(&(FORMAT, backend, request_key, cached_hooks)))
}

impl CacheLookup {
    pub(super) fn state(&self) -> Option<&CachedState> {
        if let Self::Hit(state) = self { Some(state) } else { None }
    }
}

impl CachedState {
    fn open(path: &Path) -> Option<Self> {
        // A power cut can leave a file empty, and unpacking nothing would succeed.
        let file =
            File::open(path).ok().filter(|file| file.metadata().is_ok_and(|it| it.len() > 0))?;
        // Eviction goes by this.
        let _ = file.set_modified(SystemTime::now());
        Some(Self { path: path.to_owned(), file })
    }

    pub(super) fn archive(&self) -> Result<File> {
        let rewound = self.file.try_clone().and_then(|mut file| file.rewind().map(|()| file));
        rewound.map_err(Error::io("read", &self.path))
    }

    pub(super) fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub(super) fn may_have_caused(error: &Error) -> bool {
    match error {
        Error::Backend { failure, .. } => failure.kind == FailureKind::Other,
        _ => matches!(error, Error::Exited { .. } | Error::WaitTimeout { .. }),
    }
}

impl PendingEntry {
    /// Halts the container, so that its files are of one moment, caches them, and resumes it.
    pub(super) async fn fill(self, container: &Container) -> Result<()> {
        let instance = container.instance();
        instance.halt(SHUTDOWN_GRACE).await?;
        if container.wait_for_exit().await? == KILLED {
            let name = instance.label();
            eprintln!("rightsize: `{name}` did not end on its stop signal, so it is not cached");
            return container.resume().await;
        }
        let parts =
            runtime::run_to_completion(copy_out(Arc::clone(instance), self.directories.clone()))
                .await?;
        let stored = runtime::run_blocking(move || {
            // The container is sound without it.
            if let Err(error) = self.store(parts) {
                tracing::warn!(%error, "cannot cache a warm state");
            }
            evict(settings().warm_limit_bytes);
        });
        let ((), resumed) = tokio::join!(stored, container.resume());
        resumed
    }

    fn store(&self, parts: Vec<(File, String)>) -> io::Result<()> {
        // Under a fixed name, so that what a kill leaves is overwritten or evicted.
        let unfinished = self.path.with_extension("part");
        let mut packer =
            Packer::with_writer(BufWriter::with_capacity(1 << 18, File::create(&unfinished)?));
        let is_excluded = |relative: &Path| {
            let path = Path::new("/").join(relative);
            // A directory takes what is in it along.
            path.ancestors().any(|path| self.exclusions.iter().any(|excludes| excludes(path)))
        };
        for (archive, directory) in parts {
            packer.copied_unless(&directory, archive, is_excluded)?;
        }
        packer.into_writer()?.into_inner()?;
        fs::rename(unfinished, &self.path)
    }
}

async fn copy_out(
    instance: Arc<Instance>,
    directories: Vec<String>,
) -> Result<Vec<(File, String)>> {
    let mut parts = Vec::new();
    for directory in directories {
        parts.push(instance.archive_of(directory).await?);
    }
    Ok(parts)
}

/// Removes the states that were used longest ago until the rest fit, and gives the bytes freed.
pub(crate) fn evict(limit: u64) -> u64 {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(|it| it.len() > 0)?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let entries = fs::read_dir(directory()).into_iter().flatten().flatten();
    let mut states: Vec<_> = entries.filter_map(describe).collect();
    // One that can never fit goes first, and pushes nothing else out.
    states.sort_by_key(|&(used, size, _)| std::cmp::Reverse((size <= limit, used)));
    let (mut total, mut freed) = (0, 0);
    for (_, size, path) in states {
        total += size;
        if total > limit && fs::remove_file(&path).is_ok() {
            let _ = fs::remove_file(path.with_extension("lock"));
            freed += size;
        }
    }
    freed
}

fn directory() -> PathBuf {
    host::cache_dir().join("warm")
}
