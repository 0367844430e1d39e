use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{Native, checkpoints, images};
use crate::drivers::native::context::Context;
use crate::drivers::native::helper::{self, Task};
use crate::drivers::native::store::Store;
use crate::drivers::native::supervisor::{Plan, Request};
use crate::drivers::native::{cgroup, wire};
use crate::host::scale_timeout;
use crate::host::supervised::calls::{self, Found};
use crate::{ContainerSpec, Reference, Result};

impl Native {
    pub(super) async fn create_container(&self, spec: &ContainerSpec) -> Result<()> {
        let (mut spec, machine) = (spec.clone(), self.machine.clone());
        self.with_store(move |store| {
            let name = if spec.restores {
                checkpoints::ours(&spec.image)?
            } else {
                spec.image.parse::<Reference>()?.to_string()
            };
            for copy in &mut spec.copies {
                copy.staged = copy.staged.canonicalize()?;
            }
            for mount in &mut spec.mounts {
                mount.host_path = mount.host_path.canonicalize()?;
            }
            let networks = spec.networks().map(|(name, _)| store.network(name));
            let networks = networks.collect::<Result<_>>()?;
            let volumes = spec.volumes.iter().map(|volume| store.volume_files(&volume.name));
            let volumes = volumes.collect::<Result<_>>()?;
            let lease = store.lease()?;
            let mut image = images::stored(store, &name)?;
            image.config.apply(&spec);
            let unpacks = spec.layer.as_ref().is_some_and(|layer| !store.has_cached(layer));
            if let Some(layer) = &spec.layer {
                image.layers.push(store.ensure_cached(layer, &lease)?);
            }
            let layers = image.layers.iter().map(|id| store.layer(id)).collect();
            let directory = store.container(&spec.name)?;
            calls::claim(&directory, &spec.name)?;
            let launch = || {
                store.pin(&directory, &image, &lease)?;
                let listener = wire::listen(&directory).cannot("open the container's socket")?;
                let (ids, directory) = (machine.ids.clone(), directory.clone());
                let plan = Plan { machine, spec, image, directory, layers, networks, volumes };
                helper::run::<()>(&ids, &Task::Supervise(Box::new(plan)), &[listener.as_fd()])
            };
            launch().inspect_err(|_| _ = remove_remains(store, &directory))?;
            drop(lease);
            if unpacks {
                // Whenever one comes, those go whose archives have been evicted.
                let _ = store.collect();
            }
            Ok(())
        })
        .await
    }

    /// Asks a container's supervisor.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        request: Request,
        files: &[BorrowedFd<'_>],
    ) -> Result<T> {
        calls::call(&self.store.container(name)?, &request, files).await
    }

    pub(super) async fn remove_container(&self, name: &str) -> Result<bool> {
        let directory = self.store.container(name)?;
        match calls::remove(&directory, &Request::Remove).await? {
            Found::Supervised => Ok(true),
            Found::Nothing => Ok(false),
            Found::Remains => {
                self.with_store(move |store| remove_remains(store, &directory)).await.map(|()| true)
            }
        }
    }
}

/// Removes a container that has no supervisor.
fn remove_remains(store: &Store, directory: &Path) -> Result<()> {
    // The kernel may still be killing its processes.
    let deadline = Instant::now() + scale_timeout(Duration::from_secs(10));
    loop {
        match cgroup::remove(directory) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => break result.cannot("remove the container's cgroup")?,
        }
    }
    store.delete(directory).map(drop)
}
