//! The image store.
//!
//! ```text
//! images/HASH.json   one name, with its image's configuration and list of layers
//! layers/ID/         an unpacked layer; ID is the SHA-256 of its tar file
//! sources/ID         a link to the cached archive whose existence keeps a layer alive
//! containers/NAME/   a container, whose `image.json` keeps its layers alive
//! networks/NAME/     a network
//! subnets/N          locked while a network has the Nth subnet
//! volumes/NAME/      a volume that containers share
//! probed             where a container's mounts are known to work
//! staging/           what is being unpacked or deleted
//! ```
//!
//! Layers and records appear by a rename, so a kill leaves nothing half made but in `staging`.
//! Whoever is about to refer to a layer holds a shared lock, and collecting needs it exclusively.

mod archive;
mod cached;
mod checkpoint;
mod collect;
mod compression;
mod image;
mod volume;

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread;

use self::compression::decompress;
pub(super) use self::image::{Image, Origin, digest_hex};
use super::context::Context;
use super::helper::{self, Task};
use super::ids::Ids;
use super::machine;
use super::tree::{Dialect, Slice};
use crate::{Failure, Result, host};

/// Covers the layout, the records, and the calls that running helpers understand.
const VERSION: &str = "v1";
const FOLDERS: [&str; 7] =
    ["images", "layers", "sources", "containers", "networks", "volumes", "staging"];
const CONTAINER_IMAGE: &str = "image.json";

#[derive(Clone)]
pub(super) struct Store {
    root: PathBuf,
    ids: Ids,
}

/// While this is held, no layer is collected. A helper that writes in `staging` is given it too,
/// since it would outlive a caller that is killed.
pub(super) struct Lease(File);

impl Drop for Lease {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

impl Store {
    pub(super) fn open(ids: &Ids) -> Result<Self> {
        let root = host::cache_dir().join("native").join(format!("{VERSION}-{}", ids.key()));
        let create = || {
            host::create_parent(&root)?;
            for name in FOLDERS {
                // Images hold setuid programs, which other users must not reach.
                DirBuilder::new().recursive(true).mode(0o700).create(root.join(name))?;
            }
            root.canonicalize()
        };
        let root =
            create().cannot(format_args!("create `{}`", root.display())).map_err(|failure| {
                failure
                    .with_hint("set `RIGHTSIZE_CACHE_DIR` to a directory that this user can write")
            })?;
        Ok(Self { root, ids: ids.clone() })
    }

    pub(super) fn container(&self, name: &str) -> Result<PathBuf> {
        Ok(self.root.join("containers").join(file_name(name)?))
    }

    pub(super) fn network(&self, name: &str) -> Result<PathBuf> {
        Ok(self.root.join("networks").join(file_name(name)?))
    }

    pub(super) fn networks(&self) -> impl Iterator<Item = PathBuf> + use<> {
        self.list("networks")
    }

    pub(super) fn subnets(&self) -> PathBuf {
        self.root.join("subnets")
    }

    pub(super) fn layer(&self, id: &str) -> PathBuf {
        self.root.join("layers").join(id)
    }

    pub(super) fn lease(&self) -> Result<Lease> {
        let lock = host::lock_file(&self.root.join("lock"))?;
        lock.lock_shared()?;
        Ok(Lease(lock))
    }

    /// Lets one thread of one process at a time work on `subject`.
    pub(super) fn lock(&self, subject: &str, _lease: &Lease) -> Result<host::Lock> {
        Ok(host::Lock::acquire(&self.root.join("locks").join(host::sha256(subject)))?)
    }

    /// An image that is damaged or has lost a layer counts as absent, and is fetched again.
    pub(super) fn find(&self, name: &str) -> Option<Image> {
        read(&self.record(name)).filter(|image| self.is_complete(image))
    }

    #[cfg(feature = "docker")]
    pub(super) fn find_by_id(&self, id: &str) -> Option<Image> {
        self.images().find(|image| image.id == id && self.is_complete(image))
    }

    /// Stores an image under its name. The lease has covered its layers since they were added.
    pub(super) fn tag(&self, image: &Image, _lease: &Lease) -> Result<()> {
        write(&self.record(&image.name), image)
    }

    pub(super) fn untag(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.record(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.cannot(format_args!("remove `{name}`")),
        }
    }

    /// Records what a container runs, which keeps the layers for as long as the container.
    pub(super) fn pin(&self, container: &Path, image: &Image, _lease: &Lease) -> Result<()> {
        let record = serde_json::to_vec(image).map_err(io::Error::from)?;
        fs::write(container.join(CONTAINER_IMAGE), record).cannot("record the container")
    }

    pub(super) fn pinned(&self, container: &Path) -> Option<Image> {
        read(&container.join(CONTAINER_IMAGE))
    }

    /// Unpacks the tar file that `fetch` gives, unless the layer is there.
    pub(super) fn ensure_layer(
        &self,
        id: &str,
        origin: Origin,
        lease: &Lease,
        fetch: impl FnOnce() -> Result<Slice>,
    ) -> Result<()> {
        let _alone = self.lock(id, lease)?;
        if self.layer(id).exists() {
            return Ok(());
        }
        let tar = decompress(fetch()?)?;
        // The engine has checked its own.
        let check = || if origin == Origin::Engine { Ok(()) } else { verify(&tar, id) };
        self.unpack(id, &tar, lease, check)
    }

    /// The layer is kept only if `check`, which runs meanwhile, passes.
    fn unpack(
        &self,
        id: &str,
        tar: &Slice,
        lease: &Lease,
        check: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        let directory = self.staging();
        let task = Task::unpack(&directory, tar, Dialect::Layer);
        let unpacked = thread::scope(|scope| {
            let checked = scope.spawn(check);
            let unpacked = helper::run(&self.ids, &task, &[tar.file.as_fd(), lease.0.as_fd()]);
            checked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(unpacked)
        });
        unpacked
            .and_then(|()| fs::rename(&directory, self.layer(id)).cannot("store a layer"))
            .inspect_err(|_| _ = self.delete(&directory))
    }

    /// A tar file of an unpacked layer.
    pub(super) fn pack(&self, directory: PathBuf) -> Result<Slice> {
        let layer = host::scratch_file()?;
        helper::run::<()>(&self.ids, &Task::Pack { directory }, &[layer.as_fd()])?;
        Ok(Slice::whole(layer)?)
    }

    /// Fails unless a container can be started here.
    pub(super) fn probe(&self) -> Result<()> {
        // The mounts take milliseconds, which each test's process would pay under nextest.
        let (record, place) = (self.root.join("probed"), machine::place());
        if fs::read_to_string(&record).is_ok_and(|known| known == place) {
            let is_root = matches!(self.ids, Ids::Root);
            return if is_root {
                Ok(())
            } else {
                helper::run(&self.ids, &Task::ProbeNamespaces, &[])
            };
        }
        let (lease, task) = (self.lease()?, Task::ProbeMounts { directory: self.staging() });
        helper::run::<()>(&self.ids, &task, &[lease.0.as_fd()])?;
        // Without the record it is only slower.
        let _ = host::write_atomically(&record, place.as_bytes());
        Ok(())
    }

    /// Deletes a tree with files of any owner, and gives their size.
    pub(super) fn delete(&self, directory: &Path) -> Result<u64> {
        helper::run(&self.ids, &Task::Delete { directory: directory.to_owned() }, &[])
    }

    fn is_complete(&self, image: &Image) -> bool {
        image.layers.iter().all(|id| self.layer(id).exists())
    }

    fn images(&self) -> impl Iterator<Item = Image> {
        self.list("images").filter_map(|path| read(&path))
    }

    fn list(&self, directory: &str) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(self.root.join(directory))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    }

    fn record(&self, name: &str) -> PathBuf {
        self.root.join("images").join(format!("{}.json", host::sha256(name)))
    }

    fn staging(&self) -> PathBuf {
        self.root.join("staging").join(host::random_hex(16))
    }
}

fn verify(tar: &Slice, id: &str) -> Result<()> {
    if host::bulk::sha256(tar.clone())? != id {
        return Err(Failure::other(format!("layer `sha256:{id}` does not match its digest"))
            .with_hint("the image is damaged; save or push it again"));
    }
    Ok(())
}

/// Names come from records and command lines too, and must not lead elsewhere.
fn file_name(name: &str) -> Result<&str> {
    match Path::new(name).file_name() {
        Some(only) if only == name => Ok(name),
        _ => Err(Failure::other(format!("`{}` is not a name", name.escape_debug()))),
    }
}

fn read(record: &Path) -> Option<Image> {
    serde_json::from_slice(&fs::read(record).ok()?).ok()
}

fn write(record: &Path, image: &Image) -> Result<()> {
    let content = serde_json::to_vec(image).map_err(io::Error::from)?;
    host::write_atomically(record, &content).cannot("record an image")
}
