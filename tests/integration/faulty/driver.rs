//! A driver that hands its work to a built-in one, and gets one thing wrong.

use std::collections::HashSet;
use std::env;
use std::fs::File;
use std::io::{Seek, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use rightsize_backends::{
    Backend, Capabilities, Captured, Chunks, ContainerSpec, Driver, ExecSpec, Exit, Failure,
    FailureKind, ImageInfo, Labels, LogRange, Partition, PullProgress, Reference, Result, Signal,
    Socket, State, async_trait,
};
use serde::{Deserialize, Serialize};

pub(super) const FAULT: &str = "FAULTY_DRIVER_FAULT";
/// A file that lists all that the driver makes, since some faults leak.
pub(super) const JOURNAL: &str = "FAULTY_DRIVER_JOURNAL";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Fault {
    None,
    NeverRemoves,
    SwapsPorts,
    TrimsEnv,
    CopiesWritably,
    DropsCopies,
    LosesExitCodes,
    RepeatsOutput,
    TrustsTheForwarder,
    SharesOneNetwork,
    NeverPartitions,
    CallsAllTransient,
    RemovesOnlyItsOwn,
    SeesOnlyItsOwn,
    CannotPause,
    ClaimsIsolation,
    HasNoTail,
    CannotCapture,
    FindsEveryCheckpoint,
}

pub(super) struct Faulty {
    real: Arc<dyn Backend>,
    fault: Fault,
    created: Mutex<HashSet<String>>,
    first_network: tokio::sync::OnceCell<String>,
}

pub(super) async fn connect() -> Result<Faulty> {
    let fault = env::var(FAULT).map_err(Failure::other)?;
    Ok(Faulty {
        real: real().await,
        fault: serde_json::from_str(&fault).map_err(Failure::other)?,
        created: Mutex::default(),
        first_network: tokio::sync::OnceCell::new(),
    })
}

async fn real() -> Arc<dyn Backend> {
    for driver in Driver::automatic() {
        if let Ok(backend) = driver.connect().await {
            return backend;
        }
    }
    panic!("no built-in backend is usable");
}

pub(super) fn remove(kind: &str, name: &str) {
    let removal = rightsize::block_on(async {
        match kind {
            "container" => real().await.remove(name).await.map(drop),
            "network" => real().await.remove_network(name).await.map(drop),
            "checkpoint" => real().await.remove_checkpoint(name).await,
            _ => panic!("`{kind}` is not a kind of resource"),
        }
    });
    removal.unwrap();
}

#[test]
#[ignore = "the driver's cleanup command, which the keeper runs"]
fn cleanup_command() {
    if let [.., kind, name] = &env::args().collect::<Vec<_>>()[..] {
        remove(kind, name);
    }
}

fn journal(kind: &str, name: &str) {
    let mut journal = File::options().append(true).open(env::var_os(JOURNAL).unwrap()).unwrap();
    journal.write_all(format!("{kind} {name}\n").as_bytes()).unwrap();
}

impl Faulty {
    fn owns(&self, name: &str) -> bool {
        self.created.lock().unwrap().contains(name)
    }

    fn garble(&self, spec: &ContainerSpec) -> ContainerSpec {
        let mut spec = spec.clone();
        match (self.fault, &mut spec.ports[..]) {
            (Fault::SwapsPorts, [one, other]) => std::mem::swap(&mut one.host, &mut other.host),
            (Fault::TrimsEnv, _) => spec.env.values_mut().for_each(|it| *it = it.trim().into()),
            (Fault::CopiesWritably, _) => spec.copies.clear(),
            (Fault::SharesOneNetwork, _) => spec.network = self.first_network.get().cloned(),
            _ => {}
        }
        spec
    }
}

#[async_trait]
impl Backend for Faulty {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.real.capabilities();
        capabilities.hardware_isolated |= self.fault == Fault::ClaimsIsolation;
        capabilities.changes = false;
        capabilities.layers = false;
        capabilities.shared_volumes = false;
        capabilities.fixed_addresses = false;
        capabilities
    }

    fn cleanup_command(&self) -> Option<Vec<String>> {
        // A keeper would make up for the sweep.
        if self.fault == Fault::RemovesOnlyItsOwn {
            return None;
        }
        // The harness takes the two arguments that follow for names of tests that it lacks.
        let program = env::current_exe().ok()?.to_str()?.to_owned();
        Some(
            [&program, "--ignored", "--exact", "faulty::driver::cleanup_command"]
                .map(Into::into)
                .into(),
        )
    }

    async fn find_image(&self, image: &Reference) -> Result<Option<ImageInfo>> {
        self.real.find_image(image).await
    }

    async fn pull_image(
        &self,
        image: &Reference,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        self.real.pull_image(image, progress).await
    }

    async fn load_images(&self, archive: File) -> Result<()> {
        self.real.load_images(archive).await
    }

    async fn remove_image(&self, image: &Reference) -> Result<()> {
        self.real.remove_image(image).await
    }

    async fn create_network(&self, name: &str, labels: &Labels) -> Result<()> {
        journal("network", name);
        self.real.create_network(name, labels).await?;
        let _ = self.first_network.set(name.to_owned());
        Ok(())
    }

    async fn remove_network(&self, name: &str) -> Result<bool> {
        match self.fault {
            Fault::RemovesOnlyItsOwn => Ok(false),
            _ => self.real.remove_network(name).await,
        }
    }

    async fn set_partition(&self, network: &str, partition: &Partition) -> Result<()> {
        match self.fault {
            Fault::NeverPartitions => Ok(()),
            _ => self.real.set_partition(network, partition).await,
        }
    }

    async fn create(&self, spec: &ContainerSpec) -> Result<()> {
        journal("container", &spec.name);
        self.created.lock().unwrap().insert(spec.name.clone());
        self.real.create(&self.garble(spec)).await?;
        if self.fault == Fault::CopiesWritably {
            let mut archive = tar::Builder::new(tempfile::tempfile()?);
            for copy in &spec.copies {
                archive.append_path_with_name(&copy.staged, &copy.guest_path[1..])?;
            }
            let mut archive = archive.into_inner()?;
            archive.rewind()?;
            self.real.copy_in(&spec.name, archive).await?;
        }
        Ok(())
    }

    async fn start(&self, spec: &ContainerSpec) -> Result<()> {
        let started = self.real.start(&self.garble(spec)).await;
        if self.fault == Fault::CallsAllTransient {
            started.map_err(|failure| Failure::new(FailureKind::Transient, failure))
        } else {
            started
        }
    }

    async fn adopt(&self, spec: &ContainerSpec) -> Result<()> {
        self.real.adopt(spec).await
    }

    async fn state(&self, name: &str) -> Result<Option<State>> {
        match self.fault {
            Fault::SeesOnlyItsOwn if !self.owns(name) => Ok(None),
            _ => self.real.state(name).await,
        }
    }

    async fn wait(&self, name: &str) -> Result<Exit> {
        self.real.wait(name).await
    }

    async fn socket(&self, name: &str, guest_port: u16) -> Result<Socket> {
        match self.fault {
            Fault::TrustsTheForwarder => Ok(Socket::Listening),
            _ => self.real.socket(name, guest_port).await,
        }
    }

    async fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        self.real.signal(name, signal).await
    }

    async fn halt(&self, name: &str, grace: Duration) -> Result<()> {
        self.real.halt(name, grace).await
    }

    async fn set_paused(&self, name: &str, paused: bool) -> Result<()> {
        match self.fault {
            Fault::CannotPause => Err(Failure::unsupported("pausing")),
            _ => self.real.set_paused(name, paused).await,
        }
    }

    async fn remove(&self, name: &str) -> Result<bool> {
        match self.fault {
            Fault::NeverRemoves => Ok(true),
            Fault::RemovesOnlyItsOwn if !self.owns(name) => Ok(false),
            _ => self.real.remove(name).await,
        }
    }

    async fn logs(&self, name: &str, range: LogRange) -> Result<Chunks> {
        let chunks = self.real.logs(name, range).await?;
        Ok(match (self.fault, range) {
            (Fault::RepeatsOutput, LogRange::Follow) => {
                self.real.logs(name, LogRange::All).await?.chain(chunks).boxed()
            }
            (Fault::HasNoTail, LogRange::Tail(_)) => stream::empty().boxed(),
            _ => chunks,
        })
    }

    async fn exec(&self, name: &str, spec: &ExecSpec, output: &mut Captured) -> Result<i32> {
        let code = self.real.exec(name, spec, output).await?;
        Ok(if self.fault == Fault::LosesExitCodes { 0 } else { code })
    }

    async fn copy_in(&self, name: &str, archive: File) -> Result<()> {
        match self.fault {
            Fault::DropsCopies => Ok(()),
            _ => self.real.copy_in(name, archive).await,
        }
    }

    async fn copy_out(&self, name: &str, guest_path: &str) -> Result<File> {
        self.real.copy_out(name, guest_path).await
    }

    fn checkpoint_reference(&self, suffix: &str) -> String {
        self.real.checkpoint_reference(suffix)
    }

    async fn capture(&self, spec: &ContainerSpec, reference: &str) -> Result<()> {
        journal("checkpoint", reference);
        match self.fault {
            Fault::CannotCapture => Err(Failure::unsupported("checkpoints")),
            _ => self.real.capture(spec, reference).await,
        }
    }

    async fn has_checkpoint(&self, reference: &str) -> Result<bool> {
        Ok(self.fault == Fault::FindsEveryCheckpoint || self.real.has_checkpoint(reference).await?)
    }

    async fn remove_checkpoint(&self, reference: &str) -> Result<()> {
        self.real.remove_checkpoint(reference).await
    }
}
