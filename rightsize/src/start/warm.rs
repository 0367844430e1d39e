//! Warm starts: a server's directories, cached as they are after its first set-up.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rightsize_backends::file_archive::Packer;
use rightsize_backends::host::{self, Lock};
use rightsize_backends::{EngineOption, FailureKind};

use super::Plan;
use crate::builder::Blueprint;
use crate::container::Instance;
use crate::settings::settings;
use crate::{Container, Error, Result, Signal, engine, files};

/// Part of each key. A release that stores something else changes it, and starts cold once.
const FORMAT: u32 = 1;

/// A state is only as good as the shutdown before it.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

const KILLED: i32 = 128 + Signal::Kill as i32;

pub(super) enum Warmth {
    Unwanted,
    Cached(State),
    Wanted(Vacancy),
}

/// A cached state. It is open, so an eviction cannot take it from us.
pub(super) struct State {
    path: PathBuf,
    file: File,
}

/// The right to cache a state. Those who want the same one wait for it.
pub(super) struct Vacancy {
    path: PathBuf,
    directories: Vec<String>,
    is_dispensable: fn(&Path) -> bool,
    _lock: Lock,
}

impl Warmth {
    pub(super) async fn look_up(plan: &Plan) -> Result<Self> {
        let blueprint = &plan.blueprint;
        let directories = blueprint.warm_directories.clone();
        // No key can stand for a live mount or a closure, and a tmpfs does not survive the halt.
        let is_volume = |option: &EngineOption| matches!(option, EngineOption::Volume(..));
        let keyable = blueprint.mounts.is_empty()
            && !blueprint.engine_options.iter().any(is_volume)
            && blueprint.with_ports.is_empty();
        let capturable = plan.connection.backend.capabilities().restart
            && blueprint.tmpfs_root_mb.is_none()
            && !directories.iter().any(|directory| {
                blueprint.is_mounted_over(directory)
                    || blueprint.tmpfs.iter().any(|it| files::is_within(&it.guest_path, directory))
            });
        let enabled = settings().warm && settings().warm_limit_bytes > 0;
        if directories.is_empty() || plan.image.restores || !(enabled && keyable && capturable) {
            return Ok(Self::Unwanted);
        }
        let steps = plan.steps.0.len();
        let backend = (plan.connection.name, plan.connection.backend.endpoint());
        let origin = format!("{:?}", (FORMAT, backend, &plan.image.info.id, &directories, steps));
        let is_dispensable = blueprint.is_dispensable.unwrap_or(|_| false);
        let blueprint = blueprint.clone();
        let key = engine::blocking(move || blueprint.hash_with(&origin)).await?;
        let path = directory().join(format!("{key}.tar"));
        if let Some(state) = State::open(&path) {
            return Ok(Self::Cached(state));
        }
        files::create_private(&directory()).map_err(Error::io("create", &directory()))?;
        let lock = engine::lock_file(path.with_extension("lock")).await?;
        Ok(match State::open(&path) {
            Some(state) => Self::Cached(state),
            None => Self::Wanted(Vacancy { path, directories, is_dispensable, _lock: lock }),
        })
    }

    pub(super) fn state(&self) -> Option<&State> {
        if let Self::Cached(state) = self { Some(state) } else { None }
    }
}

impl State {
    fn open(path: &Path) -> Option<Self> {
        // A power cut can leave a file empty, and unpacking nothing would succeed.
        let file = File::open(path).ok().filter(|it| it.metadata().is_ok_and(|it| it.len() > 0))?;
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

pub(super) async fn is_all_on_disk(blueprint: &Blueprint, container: &Container) -> bool {
    match blueprint.is_all_on_disk {
        Some(ask) => engine::run(ask(container.clone())).await,
        None => true,
    }
}

pub(super) fn may_have_caused(error: &Error) -> bool {
    match error {
        Error::Backend { failure, .. } => failure.kind == FailureKind::Other,
        _ => matches!(error, Error::Exited { .. } | Error::WaitTimeout { .. }),
    }
}

impl Vacancy {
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
            engine::finish(copy_out(Arc::clone(instance), self.directories.clone())).await?;
        let stored = engine::blocking(move || {
            // The container is sound without it.
            if let Err(error) = self.store(parts) {
                tracing::warn!(%error, "cannot cache a warm state");
            }
            evict(settings().warm_limit_bytes);
        });
        tokio::join!(stored, container.resume()).1
    }

    fn store(&self, parts: Vec<(File, String)>) -> io::Result<()> {
        // Under a fixed name, so that what a kill leaves is overwritten or evicted.
        let unfinished = self.path.with_extension("part");
        let mut packer =
            Packer::with_writer(BufWriter::with_capacity(1 << 18, File::create(&unfinished)?));
        for (archive, directory) in parts {
            packer.copied_unless(&directory, archive, self.is_dispensable)?;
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
