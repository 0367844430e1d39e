//! Takes images from the local Docker engine, where there is one.
//!
//! Root copies the layers straight from the engine's `overlay2` or `fuse-overlayfs` directories,
//! which is quicker than `docker save`.

use std::env::consts::ARCH;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::OnceCell;

use super::Native;
use crate::drivers::docker::{self, Docker};
use crate::drivers::native::ids::Ids;
use crate::drivers::native::store::{Image, Lease, Origin, Store};
use crate::host::Progress;
use crate::{Failure, Platform, Reference, Result};

/// How the containerd store says that it lacks a part of an image.
const INCOMPLETE: [&str; 2] = ["content digest", "unable to create manifests file"];

#[derive(Default)]
pub(super) struct Engine(OnceCell<Option<Arc<Docker>>>);

/// One image on its way from the engine to the store. Its methods block.
struct Transfer {
    engine: Arc<Docker>,
    id: String,
    is_root: bool,
    runtime: Handle,
}

impl Native {
    /// Gives the engine's image of this name, unless `stored` came from elsewhere or is the same.
    ///
    /// If the engine has only a part of it, there is none, and it is pulled.
    pub(super) async fn follow_engine(
        &self,
        reference: &Reference,
        stored: Option<Image>,
    ) -> Result<Option<Image>> {
        // What rightsize builds for itself is quicker built again than copied.
        let is_built = reference.repository().starts_with("rightsize/");
        if is_built || stored.as_ref().is_some_and(|image| image.origin != Origin::Engine) {
            return Ok(stored);
        }
        let connect = async || docker::connect().await.ok().map(Into::into);
        let Some(engine) = self.engine.0.get_or_init(connect).await.clone() else {
            return Ok(stored);
        };
        let name = reference.to_string();
        let theirs = engine.image_info(&name).await.ok().flatten().filter(|theirs| {
            theirs.platform.as_ref().is_none_or(|it| Platform::new(ARCH, None).accepts(it))
                && stored.as_ref().is_none_or(|ours| ours.id != theirs.id)
        });
        let Some(theirs) = theirs else { return Ok(stored) };
        let is_root = matches!(self.machine.ids, Ids::Root);
        let transfer = Transfer { engine, id: theirs.id, is_root, runtime: Handle::current() };
        let shown = reference.familiar();
        let progress = Progress::if_slow("loading", &shown, "taking it from the Docker engine");
        let taken = self.with_store(move |store| transfer.run(store, name));
        progress.report_during(taken).await.inspect(|image| {
            image.iter().for_each(|_| progress.end("loaded"));
        })
    }
}

impl Transfer {
    fn run(self, store: &Store, name: String) -> Result<Option<Image>> {
        let lease = store.lease()?;
        let alone = store.lock(&self.id, &lease)?;
        let image = match store.find_by_id(&self.id) {
            Some(image) => Some(image),
            None => match self.layers_within_reach() {
                Some((configuration, layers)) => {
                    Some(self.copy(store, &configuration, layers, &lease)?)
                }
                None => self.save(store, &lease)?,
            },
        };
        let Some(image) = image else { return Ok(None) };
        let image = Image { id: self.id, origin: Origin::Engine, ..image.named(name) };
        store.tag(&image, &lease)?;
        drop((alone, lease));
        store.collect().map(|()| Some(image))
    }

    /// An engine that remaps users has given its layers other owners.
    fn layers_within_reach(&self) -> Option<(Vec<u8>, Vec<PathBuf>)> {
        let is_roots = |layer: &PathBuf| layer.metadata().is_ok_and(|it| it.uid() == 0);
        let unpacked =
            self.is_root.then(|| self.runtime.block_on(self.engine.unpacked_image(&self.id)));
        unpacked?.filter(|(_, layers)| layers.iter().all(is_roots))
    }

    /// The engine takes nearly as long to save an image as to load it, which this spares.
    fn copy(
        &self,
        store: &Store,
        configuration: &[u8],
        layers: Vec<PathBuf>,
        lease: &Lease,
    ) -> Result<Image> {
        let image = Image::parse(configuration, layers.len(), Origin::Engine)?;
        for (id, directory) in image.layers.iter().zip(layers) {
            store.ensure_layer(id, Origin::Engine, lease, || {
                let layer = store.pack(directory)?;
                // The engine forgets an image before it deletes the files.
                let is_kept = self.runtime.block_on(self.engine.image_info(&self.id))?.is_some();
                is_kept
                    .then_some(layer)
                    .ok_or(Failure::other("the engine has removed it meanwhile"))
            })?;
        }
        Ok(image)
    }

    fn save(&self, store: &Store, lease: &Lease) -> Result<Option<Image>> {
        match self.runtime.block_on(self.engine.save_image(&self.id)) {
            Err(failure) if INCOMPLETE.iter().any(|it| failure.message.contains(it)) => Ok(None),
            archive => store.add_saved(archive?, lease),
        }
    }
}
