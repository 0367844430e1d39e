//! The Docker driver. Each file adds one job's calls to [`Docker`].

mod container;
mod engine;
mod errors;
mod image;
mod network;
mod orphans;
mod podman;
mod volumes;

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OnceCell;

pub(crate) use self::engine::connect;
use self::engine::descriptions::Info;
use self::engine::{Locality, Transport};
use self::image::checkpoints;
use self::network::bridge::Egress;
use self::network::host_access::Relays;
use self::network::partition::Partitions;
use self::network::sidecar::sidecars_of;
use crate::{
    Backend, BuildSpec, Capabilities, Captured, Changes, Chunks, ContainerSpec, ExecSpec, Exit,
    ImageInfo, Labels, LogRange, Orphans, Partition, Platform, PullProgress, Reference, Result,
    Signal, Socket, State, Subnet, VolumeSpec,
};

pub(crate) struct Docker {
    api: bollard::Docker,
    transport: Transport,
    endpoint: String,
    is_podman: bool,
    garbles_tails: bool,
    /// How many pauses have taken effect.
    pauses: Arc<AtomicU64>,
    locality: Locality,
    details: Vec<String>,
    relays: Relays,
    partitions: Partitions,
    info: OnceCell<Info>,
}

#[async_trait]
impl Backend for Docker {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // Podman gives out a volume's files without their owners.
            checkpoint: !self.is_podman,
            changes: !self.is_podman,
            restart: true,
            pause: self.locality.has_cgroups,
            host_mounts: self.locality.shares_files,
            read_only_mounts: self.locality.shares_files,
            shared_volumes: true,
            anonymous_volumes: true,
            extra_networks: true,
            fixed_addresses: true,
            host_access: self.locality.shares_network,
            udp: true,
            // Podman is asked for it, but does not always keep to it while networks come and go.
            network_isolation: !self.is_podman,
            partition: true,
            memory_limit: self.locality.has_cgroups,
            // Its bridges always lead outside, or take no published ports.
            network_disabled: !self.is_podman,
            image_builds: true,
            shm_size: true,
            host_names: true,
            init: true,
            engine_options: true,
            ..Capabilities::default()
        }
    }

    fn host(&self) -> &str {
        &self.locality.host
    }

    fn publishes_to_all(&self) -> bool {
        self.locality.bound_to.is_empty()
    }

    fn details(&self) -> Vec<String> {
        self.details.clone()
    }

    fn endpoint(&self) -> Option<String> {
        Some(self.endpoint.clone())
    }

    async fn architecture(&self) -> Result<String> {
        let architecture = &self.info().await?.architecture;
        Ok(architecture.replace("amd64", "x86_64").replace("arm64", "aarch64"))
    }

    async fn find_image(&self, image: &Reference) -> Result<Option<ImageInfo>> {
        self.image_info(&image.to_string()).await
    }

    async fn find_image_for(
        &self,
        image: &Reference,
        platform: &Platform,
    ) -> Result<Option<ImageInfo>> {
        self.image_info_for(image, platform).await
    }

    async fn pull_image(
        &self,
        image: &Reference,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        self.pull(image, None, progress).await
    }

    async fn pull_image_for(
        &self,
        image: &Reference,
        platform: &Platform,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        self.pull(image, Some(platform), progress).await
    }

    async fn build_image(
        &self,
        spec: &BuildSpec,
        context: File,
        progress: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<()> {
        self.build(spec, context, progress).await
    }

    async fn export_image(&self, image: &Reference) -> Result<File> {
        self.save_image(&image.familiar()).await
    }

    async fn load_images(&self, archive: File) -> Result<()> {
        self.load(archive).await
    }

    async fn remove_image(&self, image: &Reference) -> Result<()> {
        self.untag(&image.familiar(), false).await
    }

    fn orphan_labels(&self, name: &str) -> Labels {
        self.label_with_creator(name)
    }

    async fn orphans(&self) -> Result<Orphans> {
        self.find_orphans().await
    }

    async fn prune_images(&self) -> Result<u64> {
        self.prune().await
    }

    async fn create_network(&self, name: &str, labels: &Labels) -> Result<()> {
        self.ensure_network(name, labels, Egress::Open).await
    }

    async fn create_network_in(&self, subnet: Subnet, name: &str, labels: &Labels) -> Result<()> {
        self.ensure_network_in(subnet, name, labels).await
    }

    async fn remove_network(&self, name: &str) -> Result<bool> {
        self.partitions.forget(name);
        Ok(errors::found(self.api.remove_network(name).await)?.is_some())
    }

    async fn set_partition(&self, network: &str, partition: &Partition) -> Result<()> {
        self.partition(network, partition).await
    }

    fn partition_helpers(&self, network: &str) -> Vec<String> {
        sidecars_of(network)
    }

    async fn create_volume(&self, spec: VolumeSpec) -> Result<()> {
        self.ensure_volume(spec).await
    }

    async fn remove_volume(&self, name: &str) -> Result<bool> {
        self.remove_with_filler(name).await
    }

    async fn create(&self, spec: &ContainerSpec) -> Result<()> {
        self.create_container(spec).await
    }

    async fn start(&self, spec: &ContainerSpec) -> Result<()> {
        self.start_on_its_side(spec).await
    }

    async fn adopt(&self, spec: &ContainerSpec) -> Result<()> {
        self.ensure_closed(spec).await?;
        self.open_host_access(spec).await.map(drop)
    }

    async fn state(&self, name: &str) -> Result<Option<State>> {
        self.container_state(name).await
    }

    async fn wait(&self, name: &str) -> Result<Exit> {
        self.wait_for_exit(name).await
    }

    async fn socket(&self, name: &str, guest_port: u16) -> Result<Socket> {
        self.look_up_socket(name, guest_port).await
    }

    async fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        self.send_signal(name, signal).await
    }

    async fn halt(&self, name: &str, grace: Duration) -> Result<()> {
        self.stop_container(name, grace).await
    }

    async fn changes(&self, name: &str) -> Result<Changes> {
        self.pack_changes(name).await
    }

    async fn initial_changes(&self, name: &str) -> Result<Changes> {
        self.pack_volumes(name).await
    }

    async fn set_paused(&self, name: &str, paused: bool) -> Result<()> {
        if paused { self.pause(name).await } else { Ok(self.api.unpause_container(name).await?) }
    }

    async fn remove(&self, name: &str) -> Result<bool> {
        self.remove_with_belongings(name).await
    }

    async fn logs(&self, name: &str, range: LogRange) -> Result<Chunks> {
        Ok(self.output(name, range))
    }

    /// Output reaches the engine's log some time after it is written. The engine gives it some seconds
    /// for that before it announces an exit, and the answer to a kill waits for the announcement.
    async fn complete_logs(&self, name: &str) {
        // It may have exited already.
        let _ = self.send_signal(name, Signal::Kill).await;
    }

    async fn exec(&self, name: &str, spec: &ExecSpec, output: &mut Captured) -> Result<i32> {
        self.run(name, spec, output).await
    }

    async fn copy_in(&self, name: &str, archive: File) -> Result<()> {
        self.upload(name, archive).await
    }

    async fn copy_out(&self, name: &str, guest_path: &str) -> Result<File> {
        self.download(name, guest_path).await
    }

    async fn capture(&self, spec: &ContainerSpec, reference: &str) -> Result<()> {
        self.capture_image(spec, reference).await
    }

    async fn has_checkpoint(&self, reference: &str) -> Result<bool> {
        Ok(checkpoints::ours(reference).is_ok() && self.image_info(reference).await?.is_some())
    }

    async fn remove_checkpoint(&self, reference: &str) -> Result<()> {
        let Ok(reference) = checkpoints::ours(reference) else { return Ok(()) };
        self.discard_image(reference).await
    }

    async fn export_checkpoint(&self, reference: &str) -> Result<File> {
        self.save_image(checkpoints::ours(reference)?).await
    }

    async fn import_checkpoint(&self, artifact: File, reference: &str) -> Result<()> {
        self.import_image(artifact, reference).await
    }
}
