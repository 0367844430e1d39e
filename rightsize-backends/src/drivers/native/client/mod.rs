//! The driver's side in the test's process. Each file adds one job's calls to [`Native`].

mod changes;
mod checkpoints;
mod containers;
#[cfg(feature = "docker")]
mod engine;
mod exec;
mod images;
mod networks;

use std::fs::File;
use std::io::Seek;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::machine::Machine;
use super::store::Store;
use super::supervisor::Request;
use crate::host::supervised::{calls, logs};
use crate::{
    Backend, Capabilities, Captured, Changes, Chunks, ContainerSpec, ExecSpec, Exit, ImageInfo,
    Labels, Layer, LogRange, Partition, PullProgress, Reference, Result, Signal, Socket, State,
    Subnet, VolumeSpec, host,
};

struct Native {
    machine: Machine,
    store: Store,
    #[cfg(feature = "docker")]
    engine: engine::Engine,
}

pub(crate) async fn connect() -> Result<Arc<dyn Backend>> {
    let native = host::blocking(|| {
        let machine = Machine::detect()?;
        let store = Store::open(&machine.ids)?;
        store.probe()?;
        Result::<_>::Ok(Native {
            store,
            machine,
            #[cfg(feature = "docker")]
            engine: engine::Engine::default(),
        })
    });
    Ok(Arc::new(native.await?))
}

impl Native {
    /// Works on the store off the runtime's thread.
    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        host::blocking(move || work(&store)).await
    }
}

#[async_trait]
impl Backend for Native {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            checkpoint: true,
            restart: true,
            changes: true,
            layers: true,
            pause: true,
            host_mounts: true,
            read_only_mounts: true,
            shared_volumes: true,
            anonymous_volumes: true,
            extra_networks: true,
            fixed_addresses: true,
            host_access: true,
            udp: true,
            network_isolation: true,
            partition: true,
            memory_limit: self.machine.cgroups.is_some(),
            network_disabled: true,
            shm_size: true,
            host_names: true,
            init: true,
            ..Capabilities::default()
        }
    }

    fn endpoint(&self) -> Option<String> {
        Some(self.machine.ids.key())
    }

    async fn find_image(&self, image: &Reference) -> Result<Option<ImageInfo>> {
        self.image_info(image).await
    }

    async fn pull_image(
        &self,
        image: &Reference,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        self.pull(image, progress).await
    }

    async fn load_images(&self, archive: File) -> Result<()> {
        self.with_store(|store| store.load(archive).and_then(|()| store.collect())).await
    }

    async fn remove_image(&self, image: &Reference) -> Result<()> {
        self.untag(image.to_string()).await
    }

    async fn prune_images(&self) -> Result<u64> {
        self.with_store(Store::prune).await
    }

    async fn create_network(&self, name: &str, _labels: &Labels) -> Result<()> {
        self.ensure_switch(name, None).await
    }

    async fn create_network_in(&self, subnet: Subnet, name: &str, _labels: &Labels) -> Result<()> {
        self.ensure_switch(name, Some(subnet)).await
    }

    async fn remove_network(&self, name: &str) -> Result<bool> {
        self.remove_switch(name).await
    }

    async fn set_partition(&self, network: &str, partition: &Partition) -> Result<()> {
        self.partition_switch(network, partition).await
    }

    async fn create_volume(&self, spec: VolumeSpec) -> Result<()> {
        self.with_store(move |store| store.ensure_volume(&spec.name, spec.content)).await
    }

    async fn remove_volume(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.with_store(move |store| store.remove_volume(&name)).await
    }

    async fn create(&self, spec: &ContainerSpec) -> Result<()> {
        self.create_container(spec).await
    }

    async fn start(&self, spec: &ContainerSpec) -> Result<()> {
        self.call(&spec.name, Request::Start, &[]).await
    }

    async fn state(&self, name: &str) -> Result<Option<State>> {
        calls::state(&self.store.container(name)?).await
    }

    async fn wait(&self, name: &str) -> Result<Exit> {
        calls::wait(&self.store.container(name)?).await
    }

    async fn socket(&self, name: &str, guest_port: u16) -> Result<Socket> {
        self.call(name, Request::Socket { port: guest_port }, &[]).await
    }

    async fn post_mortem(&self, name: &str) -> Option<String> {
        self.call(name, Request::Obstacles, &[]).await.ok()?
    }

    async fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        self.call(name, Request::Signal(signal as i32), &[]).await
    }

    async fn halt(&self, name: &str, grace: Duration) -> Result<()> {
        self.call(name, Request::Halt { grace }, &[]).await
    }

    async fn changes(&self, name: &str) -> Result<Changes> {
        self.pack_changes(name).await
    }

    async fn has_layer(&self, layer: &Layer) -> bool {
        self.store.has_cached(layer)
    }

    async fn set_paused(&self, name: &str, paused: bool) -> Result<()> {
        self.call(name, Request::SetPaused(paused), &[]).await
    }

    async fn remove(&self, name: &str) -> Result<bool> {
        self.remove_container(name).await
    }

    async fn logs(&self, name: &str, range: LogRange) -> Result<Chunks> {
        logs::stream(self.store.container(name)?, range).await
    }

    async fn exec(&self, name: &str, spec: &ExecSpec, output: &mut Captured) -> Result<i32> {
        self.run(name, spec, output).await
    }

    async fn copy_in(&self, name: &str, archive: File) -> Result<()> {
        self.call(name, Request::CopyIn, &[archive.as_fd()]).await
    }

    async fn copy_out(&self, name: &str, guest_path: &str) -> Result<File> {
        let mut archive = host::scratch_file()?;
        let request = Request::CopyOut { path: guest_path.into() };
        self.call::<()>(name, request, &[archive.as_fd()]).await?;
        archive.rewind()?;
        Ok(archive)
    }

    async fn capture(&self, spec: &ContainerSpec, reference: &str) -> Result<()> {
        self.capture_changes(&spec.name, checkpoints::ours(reference)?).await
    }

    async fn has_checkpoint(&self, reference: &str) -> Result<bool> {
        Ok(checkpoints::ours(reference).is_ok_and(|name| self.store.find(&name).is_some()))
    }

    async fn remove_checkpoint(&self, reference: &str) -> Result<()> {
        let Ok(name) = checkpoints::ours(reference) else { return Ok(()) };
        self.untag(name).await
    }

    async fn export_checkpoint(&self, reference: &str) -> Result<File> {
        let name = checkpoints::ours(reference)?;
        self.with_store(move |store| {
            let lease = store.lease()?;
            store.export_checkpoint(images::stored(store, &name)?, &lease)
        })
        .await
    }

    async fn import_checkpoint(&self, artifact: File, reference: &str) -> Result<()> {
        let name = checkpoints::ours(reference)?;
        self.with_store(move |store| store.import_checkpoint(artifact, &name).and(store.collect()))
            .await
    }
}
