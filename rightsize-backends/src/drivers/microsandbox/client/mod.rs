//! The driver's side in the test's process. Each file adds one job's calls to [`Microsandbox`].

mod checkpoints;
mod containers;
#[cfg(feature = "docker")]
mod engine;
mod exec;
mod images;
mod volumes;

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OnceCell;

use super::machine;
use super::msb::{Home, Msb, ignore_absence};
use super::supervisor::Request;
use crate::host::supervised::context::Context;
use crate::host::supervised::{calls, logs};
use crate::{
    Backend, Capabilities, Captured, Chunks, ContainerSpec, ExecSpec, Exit, Failure, ImageInfo,
    Labels, LogRange, PullProgress, Reference, Result, Signal, Socket, State, VolumeSpec, host,
};

struct Microsandbox {
    home: Home,
    /// Downloaded only once it is needed, which it is not for a look at what exists.
    msb: OnceCell<Msb>,
    #[cfg(feature = "docker")]
    engine: engine::Engine,
}

pub(crate) async fn connect() -> Result<Arc<dyn Backend>> {
    let microsandbox = host::blocking(|| {
        machine::check()?;
        let home = Home::find()?;
        let msb = OnceCell::new_with(Msb::find(&home)?);
        for records in ["containers", "networks", "checkpoints"].map(|kind| home.records(kind)) {
            // They hold containers' settings and output.
            let created = DirBuilder::new().recursive(true).mode(0o700).create(&records);
            created.cannot(format_args!("create `{}`", records.display()))?;
        }
        Result::<_>::Ok(Microsandbox {
            home,
            msb,
            #[cfg(feature = "docker")]
            engine: engine::Engine::default(),
        })
    });
    Ok(Arc::new(microsandbox.await?))
}

impl Microsandbox {
    /// Works with msb off the runtime's thread.
    async fn with_msb<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Msb) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let home = self.home.clone();
        let download = || host::blocking(move || Msb::download(&home));
        let msb = self.msb.get_or_try_init(download).await?.clone();
        host::blocking(move || work(&msb)).await
    }
}

#[async_trait]
impl Backend for Microsandbox {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            hardware_isolated: true,
            checkpoint: true,
            restart: true,
            pause: true,
            host_mounts: true,
            read_only_mounts: true,
            shared_volumes: true,
            anonymous_volumes: true,
            extra_networks: true,
            init: true,
            host_access: true,
            udp: true,
            memory_limit: true,
            disk_limit: true,
            tmpfs_root: true,
            network_disabled: true,
            network_isolation: true,
            ..Capabilities::default()
        }
    }

    fn endpoint(&self) -> Option<String> {
        Some(self.home.root().display().to_string())
    }

    fn details(&self) -> Vec<String> {
        let msb = self.msb.get().map(|msb| format!("`{}`", msb.program().display()));
        let msb = msb.unwrap_or_else(|| "downloaded when it is first needed".to_owned());
        vec![format!("msb: {msb}"), format!("its home: `{}`", self.home.root().display())]
    }

    async fn find_image(&self, image: &Reference) -> Result<Option<ImageInfo>> {
        self.image_info(image).await
    }

    async fn pull_image(
        &self,
        image: &Reference,
        _progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        let image = image.clone();
        self.with_msb(move |msb| images::pull(msb, &image)).await
    }

    async fn load_images(&self, archive: File) -> Result<()> {
        self.with_msb(|msb| images::load(msb, archive)).await
    }

    async fn remove_image(&self, image: &Reference) -> Result<()> {
        self.untag(image.clone(), images::Insistence::UnlessInUse).await
    }

    async fn prune_images(&self) -> Result<u64> {
        self.prune().await
    }

    async fn create_network(&self, name: &str, _labels: &Labels) -> Result<()> {
        fs::create_dir_all(self.home.network(name)?).cannot("create the network's directory")
    }

    async fn remove_network(&self, name: &str) -> Result<bool> {
        match fs::remove_dir_all(self.home.network(name)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).cannot("delete the network's directory"),
        }
    }

    async fn create_volume(&self, spec: VolumeSpec) -> Result<()> {
        let home = self.home.clone();
        host::blocking(move || volumes::create(&home, spec)).await
    }

    async fn remove_volume(&self, name: &str) -> Result<bool> {
        let directory = self.home.volume(name)?;
        host::blocking(move || volumes::remove(&directory)).await
    }

    async fn create(&self, spec: &ContainerSpec) -> Result<()> {
        let spec = spec.clone();
        self.with_msb(|msb| containers::create(msb, spec)).await
    }

    async fn start(&self, spec: &ContainerSpec) -> Result<()> {
        self.call(&spec.name, Request::Start, &[]).await
    }

    async fn heal(&self, spec: &ContainerSpec, failure: &Failure) {
        // If this fails, so does the next attempt, and that says why.
        let _ = self.drop_damaged_image(spec, failure).await;
    }

    async fn state(&self, name: &str) -> Result<Option<State>> {
        calls::state(&self.home.container(name)?).await
    }

    async fn wait(&self, name: &str) -> Result<Exit> {
        calls::wait(&self.home.container(name)?).await
    }

    async fn socket(&self, name: &str, guest_port: u16) -> Result<Socket> {
        self.call(name, Request::Socket { port: guest_port }, &[]).await
    }

    async fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        self.call(name, Request::Signal(signal as i32), &[]).await
    }

    async fn halt(&self, name: &str, grace: Duration) -> Result<()> {
        self.call(name, Request::Halt { grace }, &[]).await
    }

    async fn set_paused(&self, name: &str, paused: bool) -> Result<()> {
        self.call(name, Request::SetPaused(paused), &[]).await
    }

    async fn remove(&self, name: &str) -> Result<bool> {
        self.remove_container(name).await
    }

    async fn logs(&self, name: &str, range: LogRange) -> Result<Chunks> {
        logs::stream(self.home.container(name)?, range).await
    }

    async fn exec(&self, name: &str, spec: &ExecSpec, output: &mut Captured) -> Result<i32> {
        self.run(name, spec, output).await
    }

    async fn copy_in(&self, name: &str, archive: File) -> Result<()> {
        self.call(name, Request::CopyIn, &[archive.as_fd()]).await
    }

    async fn copy_out(&self, name: &str, guest_path: &str) -> Result<File> {
        let mut archive = host::scratch_file()?;
        let request = Request::CopyOut { path: guest_path.to_owned() };
        self.call::<()>(name, request, &[archive.as_fd()]).await?;
        archive.rewind()?;
        Ok(archive)
    }

    async fn capture(&self, spec: &ContainerSpec, reference: &str) -> Result<()> {
        self.capture_disk(spec, self.home.checkpoint(reference)?).await
    }

    async fn has_checkpoint(&self, reference: &str) -> Result<bool> {
        Ok(self.home.checkpoint(reference)?.try_exists()?)
    }

    async fn remove_checkpoint(&self, reference: &str) -> Result<()> {
        let Ok(path) = self.home.checkpoint(reference) else { return Ok(()) };
        Ok(fs::remove_file(path).or_else(ignore_absence)?)
    }

    async fn export_checkpoint(&self, reference: &str) -> Result<File> {
        let checkpoint = File::open(self.home.checkpoint(reference)?)?;
        self.with_msb(|msb| checkpoints::export(msb, checkpoint)).await
    }

    async fn import_checkpoint(&self, artifact: File, reference: &str) -> Result<()> {
        let path = self.home.checkpoint(reference)?;
        self.with_msb(move |msb| checkpoints::import(msb, &artifact, &path)).await
    }
}
