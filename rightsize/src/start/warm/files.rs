//! Which of a container's files a state holds, and whether they are all of its set-up.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rightsize_backends::Changes;

use super::Refusal;
use super::cache::NewState;
use crate::Result;
use crate::container::Instance;
use crate::host::{runtime, settings};
use crate::start::Request;
use crate::start::set_up::StageKind;

/// What a backend makes anew for each container.
const NOT_FROM_THE_IMAGE: [&str; 6] =
    ["/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"];

/// A server's log may differ between a warm start and a cold one.
const LOGS: &str = "/var/log";

/// Each path with its size and time, or `None` for a directory.
type Listing = BTreeMap<PathBuf, Option<(u64, u64)>>;

/// What a backend packs for a container that has never run, such as the files in its volumes.
#[derive(Clone)]
pub(in crate::start) struct Baseline(Arc<Listing>);

impl Baseline {
    /// Runs on the I/O runtime.
    pub(in crate::start) async fn of(instance: &Instance, has_copies: bool) -> Result<Self> {
        let failed = |failure| instance.backend_error("list the files of", failure);
        let (backend, name) = (instance.backend(), &instance.spec.name);
        let changes =
            if has_copies { backend.changes(name) } else { backend.initial_changes(name) };
        let changes = changes.await.map_err(failed)?;
        let listing = runtime::run_blocking(move || list(&changes)).await;
        Ok(Self(Arc::new(listing.map_err(|error| failed(error.into()))?)))
    }
}

/// The files of a halted container, which a state can stand for. Its methods block.
pub(super) struct Contents {
    request: Request,
    changes: Changes,
    read_only: BTreeSet<PathBuf>,
}

impl Contents {
    pub(super) fn examine(
        request: Request,
        stage: StageKind,
        Baseline(before): &Baseline,
        changes: Changes,
    ) -> Result<Self, Refusal> {
        let after = list(&changes).map_err(Refusal::not_read)?;
        let read_only = read_only_copies(&request).map_err(Refusal::not_read)?;
        let contents = Self { request, changes, read_only };

        // The workload runs again on top of a state. It expects to find its data, but any other
        // file of its own may be appended to twice, or pass for a sign that it is ready.
        let mut written =
            after.iter().filter(|&(path, file)| file.is_some() && before.get(path) != Some(file));
        let is_stray = |path: &Path| contents.keeps(path) && !contents.is_data(path);
        if stage == StageKind::Boot
            && let Some((path, _)) = written.find(|(path, _)| is_stray(path))
        {
            let path = path.display();
            return Err(Refusal::Spoilt(format!(
                "its start writes `{path}`, which is not among its data"
            )));
        }

        // A state is unpacked over the image, so it can add and change, but not delete.
        let missing = before.keys().filter(|path| !after.contains_key(*path)).map(PathBuf::as_path);
        if let Some(path) = contents.changes.deleted.iter().map(Path::new).chain(missing).next() {
            return Err(Refusal::Lasting(format!("its set-up deletes `{}`", path.display())));
        }
        Ok(contents)
    }

    pub(super) fn write(&self, key: &str) -> Result<NewState, Refusal> {
        let state = NewState::write(key, &self.changes.archive, |it| self.keeps(&in_guest(it)));
        match state.map_err(Refusal::not_written)? {
            state if state.size() <= settings().warm_limit_bytes => Ok(state),
            _ => Err(Refusal::Passing("its state is over `RIGHTSIZE_WARM_LIMIT_MB`".to_owned())),
        }
    }

    fn keeps(&self, path: &Path) -> bool {
        let is_excluded = |path: &Path| {
            NOT_FROM_THE_IMAGE.iter().any(|it| path == Path::new(it))
                || self.request.warm_exclusions.iter().any(|excludes| (excludes.hook)(path))
        };
        // A directory takes what is in it along.
        !self.read_only.contains(path) && !path.ancestors().any(is_excluded)
    }

    fn is_data(&self, path: &Path) -> bool {
        let directories = self.request.spec.caching.warm_directories.iter().map(String::as_str);
        directories.chain([LOGS]).any(|it| path.starts_with(it))
    }
}

/// Each container gets these again, and nothing can be unpacked over them.
fn read_only_copies(request: &Request) -> Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for copy in request.spec.storage.copies.iter().filter(|copy| !copy.files.writable) {
        copy.files.walk(&mut |entry| {
            paths.insert(PathBuf::from(copy.guest_path.clone() + entry.suffix));
            Ok(())
        })?;
    }
    Ok(paths)
}

/// Leaves the archive at its start.
fn list(Changes { archive, .. }: &Changes) -> io::Result<Listing> {
    let mut listing = Listing::new();
    for entry in tar::Archive::new(archive).entries_with_seek()? {
        let entry = entry?;
        let (header, size) = (entry.header(), entry.size());
        let file = (!header.entry_type().is_dir()).then_some((size, header.mtime()?));
        listing.insert(in_guest(&entry.path()?), file);
    }
    (&*archive).rewind().map(|()| listing)
}

fn in_guest(entry: &Path) -> PathBuf {
    Path::new("/").join(entry).components().collect()
}
