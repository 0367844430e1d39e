use std::fs::File;
use std::time::Duration;

use async_trait::async_trait;

use crate::{
    BuildSpec, Capabilities, Captured, Changes, Chunks, ContainerSpec, ExecSpec, Exit, Failure,
    ImageInfo, Labels, Layer, LogRange, Orphans, Partition, Platform, PullProgress, Reference,
    Result, Signal, Socket, State, Subnet, VolumeSpec,
};

/// One way of running containers.
///
/// A driver only acts and reports. Gating, retries, waits, the ledger and every other policy live
/// above it, in `rightsize`.
///
/// - Containers and networks are addressed by name, and the process that asks is often not the one
///   that created them. They last until they are removed.
/// - Every call runs on one single-threaded Tokio runtime that lasts as long as the process, so
///   blocking work belongs in [`host::blocking`](crate::host::blocking).
/// - Calls that change something run to their end. Calls that only watch may be dropped midway.
/// - A [`ContainerSpec`] is validated before a driver sees it. Its network exists, its image is
///   present, and its host ports have been chosen.
/// - Archives are uncompressed tar files, positioned at their start.
///   [`host::scratch_file`](crate::host::scratch_file) gives a file that not even a kill leaves behind.
///   What `copy_out` returns is not trusted: rightsize confines it to its destination.
/// - An unknown container is [`NotFound`](crate::FailureKind::NotFound), unless the method has
///   another way to say so.
///
/// # What to write
///
/// The required methods make a working backend that claims no [capability](Capabilities). Each
/// provided method belongs to one capability, and is needed only if you claim that, or is optional.
///
/// | write | these provided methods |
/// |---|---|
/// | with [`restart`](Capabilities::restart) | `halt` |
/// | with [`changes`](Capabilities::changes) | `changes` |
/// | with [`layers`](Capabilities::layers) | `has_layer` |
/// | with [`pause`](Capabilities::pause) | `set_paused` |
/// | with [`shared_volumes`](Capabilities::shared_volumes) | `create_volume`, `remove_volume` |
/// | with [`fixed_addresses`](Capabilities::fixed_addresses) | `create_network_in` |
/// | with [`partition`](Capabilities::partition) | `set_partition`, and perhaps `partition_helpers` |
/// | with [`image_builds`](Capabilities::image_builds) | `build_image`, `export_image` |
/// | with [`checkpoint`](Capabilities::checkpoint) | `checkpoint_reference`, `capture`, `has_checkpoint`, `remove_checkpoint`, `export_checkpoint`, `import_checkpoint` |
/// | for a backend that is not simply this machine | `host`, `publishes_to_all`, `endpoint`, `architecture`, `find_image_for`, `pull_image_for`, `adopt` |
/// | for cleanup and repair | `cleanup_command`, `orphan_labels`, `orphans`, `prune_images`, `heal` |
/// | for speed and better messages | `initial_changes`, `socket`, `readiness_hint`, `post_mortem`, `complete_logs`, `details` |
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    // ---- Required: what the backend is ----

    /// What this backend can do. Never changes.
    fn capabilities(&self) -> Capabilities;

    // ---- Required: images ----

    /// Describes an image if it can be run without a pull.
    async fn find_image(&self, image: &Reference) -> Result<Option<ImageInfo>>;

    /// Fetches an image, so that [`find_image`](Self::find_image) finds it.
    async fn pull_image(
        &self,
        image: &Reference,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()>;

    /// Adds the images of an archive as `docker save` writes it, under the archive's tags.
    async fn load_images(&self, archive: File) -> Result<()>;

    /// Removes an image's tag, and the image with its last tag. An absent image is no failure.
    async fn remove_image(&self, image: &Reference) -> Result<()>;

    // ---- Required: networks ----

    /// Creates a private network. Calls for one name never overlap, and a second does nothing.
    async fn create_network(&self, name: &str, labels: &Labels) -> Result<()>;

    /// Removes a network whose members are gone, and tells whether it existed.
    async fn remove_network(&self, name: &str) -> Result<bool>;

    // ---- Required: a container's life ----

    /// Creates a container from an image that is present, without running it.
    async fn create(&self, spec: &ContainerSpec) -> Result<()>;

    /// Runs the workload of a created or halted container, with its files and host ports.
    async fn start(&self, spec: &ContainerSpec) -> Result<()>;

    /// The container's state, or `None` if there is no such container.
    async fn state(&self, name: &str) -> Result<Option<State>>;

    /// Waits until the workload has exited. Returns at once if it already has.
    async fn wait(&self, name: &str) -> Result<Exit>;

    /// Sends a signal to the workload.
    async fn signal(&self, name: &str, signal: Signal) -> Result<()>;

    /// Kills and removes a container in any state, with its anonymous volumes, and tells whether it
    /// existed.
    async fn remove(&self, name: &str) -> Result<bool>;

    // ---- Required: output, commands and files ----

    /// Streams the workload's output from all its starts, without that of `exec`.
    async fn logs(&self, name: &str, range: LogRange) -> Result<Chunks>;

    /// Runs a command beside the workload and gives its exit code. One that cannot be started
    /// gives 126 or 127, with the reason on stderr.
    async fn exec(&self, name: &str, spec: &ExecSpec, output: &mut Captured) -> Result<i32>;

    /// Unpacks an archive at `/` of a running container or of one that has never started, keeping
    /// modes and numeric owners, following the guest's links and creating missing parents.
    async fn copy_in(&self, name: &str, archive: File) -> Result<()>;

    /// Packs a path of a running or halted container, with modes and numeric owners. The first
    /// component of every entry is the last one of `guest_path`. Links are not followed.
    async fn copy_out(&self, name: &str, guest_path: &str) -> Result<File>;

    // ---- Capability `restart` ----

    /// Sends the image's stop signal, kills after `grace`, and returns once the workload has exited
    /// and its host ports are free. The container stays.
    ///
    /// Needed for [`Capabilities::restart`].
    async fn halt(&self, _name: &str, _grace: Duration) -> Result<()> {
        Err(Failure::unsupported("halting"))
    }

    // ---- Capability `changes` ----

    /// How a halted container, or one that has never started, differs from its image.
    ///
    /// Needed for [`Capabilities::changes`].
    async fn changes(&self, _name: &str) -> Result<Changes> {
        Err(Failure::unsupported("packing a container's changes"))
    }

    /// The [`changes`](Self::changes) of a new container into which nothing has been copied.
    ///
    /// Implement it only if that is quicker, as where they can only be the content of its volumes.
    async fn initial_changes(&self, name: &str) -> Result<Changes> {
        self.changes(name).await
    }

    // ---- Capability `layers` ----

    /// Whether a layer is unpacked already, so that [`create`](Self::create) will not read its archive.
    ///
    /// Needed for [`Capabilities::layers`].
    async fn has_layer(&self, _layer: &Layer) -> bool {
        false
    }

    // ---- Capability `pause` ----

    /// Freezes or thaws every process of the container.
    ///
    /// Needed for [`Capabilities::pause`].
    async fn set_paused(&self, _name: &str, _paused: bool) -> Result<()> {
        Err(Failure::unsupported("pausing"))
    }

    // ---- Capability `shared_volumes` ----

    /// Creates a volume. Calls for one name never overlap, and a second does nothing.
    ///
    /// Needed for [`Capabilities::shared_volumes`].
    async fn create_volume(&self, _spec: VolumeSpec) -> Result<()> {
        Err(Failure::unsupported("shared volumes"))
    }

    /// Removes a volume whose containers are gone, and tells whether it existed.
    ///
    /// Needed for [`Capabilities::shared_volumes`].
    async fn remove_volume(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    // ---- Capability `fixed_addresses` ----

    /// Like [`create_network`](Self::create_network), with this subnet. Where only one network can have that,
    /// and another of rightsize's does, the failure is [transient](crate::FailureKind::Transient).
    ///
    /// Needed for [`Capabilities::fixed_addresses`].
    async fn create_network_in(
        &self,
        _subnet: Subnet,
        _name: &str,
        _labels: &Labels,
    ) -> Result<()> {
        Err(Failure::unsupported("networks with a chosen subnet"))
    }

    // ---- Capability `partition` ----

    /// Drops the packets between members that `partition` does not connect, in place of any earlier
    /// one. It also holds for members that start later, or start again. Published ports still answer.
    ///
    /// Calls for one network never overlap, and come from the process that starts its members.
    ///
    /// Needed for [`Capabilities::partition`].
    async fn set_partition(&self, _network: &str, _partition: &Partition) -> Result<()> {
        Err(Failure::unsupported("partitions"))
    }

    /// The names of any containers that it runs in order to partition this network. They are in the
    /// ledger before the first `set_partition`, so that [`remove`](Self::remove) gets them after a kill.
    fn partition_helpers(&self, _network: &str) -> Vec<String> {
        Vec::new()
    }

    // ---- Capability `image_builds` ----

    /// Builds an image, and reports the name of each step. A failure shows its step's output.
    ///
    /// Needed for [`Capabilities::image_builds`].
    async fn build_image(
        &self,
        _spec: &BuildSpec,
        _context: File,
        _progress: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<()> {
        Err(Failure::unsupported("building images"))
    }

    /// Packs an image that this backend has built, as `docker save` does.
    ///
    /// Needed for [`Capabilities::image_builds`].
    async fn export_image(&self, _image: &Reference) -> Result<File> {
        Err(Failure::unsupported("building images"))
    }

    // ---- Capability `checkpoint` ----

    /// The reference under which the checkpoint with this suffix is stored.
    ///
    /// Needed for [`Capabilities::checkpoint`].
    fn checkpoint_reference(&self, suffix: &str) -> String {
        format!("rightsize/checkpoint:{suffix}")
    }

    /// Stores a running container's files, including its volumes and start-time copies but neither
    /// its mounts, its shared volumes nor its tmpfs. What `reference` held before is replaced only on success.
    ///
    /// Needed for [`Capabilities::checkpoint`].
    async fn capture(&self, _spec: &ContainerSpec, _reference: &str) -> Result<()> {
        Err(Failure::unsupported("checkpoints"))
    }

    /// Whether a checkpoint is still stored.
    ///
    /// Needed for [`Capabilities::checkpoint`].
    async fn has_checkpoint(&self, _reference: &str) -> Result<bool> {
        Ok(false)
    }

    /// Removes a checkpoint. Containers restored from it keep running. An absent one is no failure,
    /// and neither is a reference that is no checkpoint's, which removes nothing.
    ///
    /// Needed for [`Capabilities::checkpoint`].
    async fn remove_checkpoint(&self, _reference: &str) -> Result<()> {
        Ok(())
    }

    /// Packs a checkpoint in the backend's own format.
    ///
    /// Needed for [`Capabilities::checkpoint`].
    async fn export_checkpoint(&self, _reference: &str) -> Result<File> {
        Err(Failure::unsupported("checkpoints"))
    }

    /// Stores what [`export_checkpoint`](Self::export_checkpoint) gave under `reference`, and under
    /// no name that the artifact itself carries.
    ///
    /// Needed for [`Capabilities::checkpoint`].
    async fn import_checkpoint(&self, _artifact: File, _reference: &str) -> Result<()> {
        Err(Failure::unsupported("checkpoints"))
    }

    // ---- Optional: for a backend that is not simply this machine ----

    /// The address at which published ports answer.
    fn host(&self) -> &str {
        "127.0.0.1"
    }

    /// Whether published ports answer to every machine that can reach the backend's.
    fn publishes_to_all(&self) -> bool {
        false
    }

    /// Which of several engines or clusters this one is. A sweep leaves the others' records.
    fn endpoint(&self) -> Option<String> {
        None
    }

    /// The processor architecture that containers run on, as `std::env::consts::ARCH` spells it.
    async fn architecture(&self) -> Result<String> {
        Ok(std::env::consts::ARCH.to_owned())
    }

    /// Like [`find_image`](Self::find_image), for a backend that keeps several platforms under one
    /// name. It describes this platform's image if it has that, and may describe another's if not.
    async fn find_image_for(
        &self,
        image: &Reference,
        _platform: &Platform,
    ) -> Result<Option<ImageInfo>> {
        self.find_image(image).await
    }

    /// Like [`pull_image`](Self::pull_image), for a platform that need not be the backend's own.
    async fn pull_image_for(
        &self,
        image: &Reference,
        platform: &Platform,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        let own = Platform::new(&self.architecture().await?, None);
        if !platform.accepts(&own) {
            return Err(Failure::unsupported(format!("images for {platform} on {own}"))
                .with_hint("use `RIGHTSIZE_BACKEND=docker`, whose engine may emulate it"));
        }
        self.pull_image(image, progress).await
    }

    /// Prepares this process to use a running container that another process started.
    async fn adopt(&self, _spec: &ContainerSpec) -> Result<()> {
        Ok(())
    }

    // ---- Optional: cleanup and repair ----

    /// A command that removes what its last two arguments name: `container NAME`, `network NAME`,
    /// `volume NAME` or `checkpoint REFERENCE`.
    ///
    /// The keeper runs before `main` and cannot see registered drivers, so it cleans up after them
    /// with this. Without it, what a killed process leaves waits for the next run's sweep.
    ///
    /// The command must succeed when there is nothing to remove. A container goes with its
    /// anonymous volumes.
    fn cleanup_command(&self) -> Option<Vec<String>> {
        None
    }

    /// Labels for a run's container, network, volume or unnamed checkpoint of this name, by which
    /// [`orphans`](Self::orphans) can tell when the place where this process runs is gone, such as
    /// a CI job's container. [`capture`](Self::capture) gets a checkpoint's in its spec.
    fn orphan_labels(&self, _name: &str) -> Labels {
        Labels::new()
    }

    /// What has such labels, of a place that is certainly gone. Each sweep asks, and removes it.
    async fn orphans(&self) -> Result<Orphans> {
        Ok(Orphans::default())
    }

    /// Removes the images that rightsize made or fetched for itself and that neither a container
    /// nor a checkpoint needs. Gives the bytes freed.
    async fn prune_images(&self) -> Result<u64> {
        Ok(0)
    }

    /// Repairs the cause of a [transient](crate::FailureKind::Transient) failure to create or
    /// start, before the next attempt.
    async fn heal(&self, _spec: &ContainerSpec, _failure: &Failure) {}

    // ---- Optional: quicker waits and better messages ----

    /// Looks at a TCP port from the inside, where the driver can do so cheaply.
    async fn socket(&self, _name: &str, _guest_port: u16) -> Result<Socket> {
        Ok(Socket::Unknown)
    }

    /// A limit of this backend that may be why the container did not become ready.
    fn readiness_hint(&self, _spec: &ContainerSpec) -> Option<String> {
        None
    }

    /// What the backend has recorded that may tell why the container did not become ready.
    async fn post_mortem(&self, _name: &str) -> Option<String> {
        None
    }

    /// Makes [`logs`](Self::logs) hold all that the workload has written. The container is about to be
    /// removed, so its workload may be killed for that.
    async fn complete_logs(&self, _name: &str) {}

    /// What `rightsize doctor` says of this backend, a line each: what was found, and how.
    fn details(&self) -> Vec<String> {
        Vec::new()
    }
}
