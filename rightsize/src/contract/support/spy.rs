//! A driver around the one under test, which records the calls and injects the faults that a real
//! backend does not produce on demand.

use std::collections::{HashMap, VecDeque};
use std::env;
use std::fs::File;
use std::net::TcpListener;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use rightsize_backends::{
    Backend, Capabilities, Captured, Chunks, ContainerSpec, Driver, ExecSpec, Exit, Failure,
    FailureKind, ImageInfo, Labels, LogRange, Partition, Platform, PullProgress, Reference, Result,
    Signal, Socket, State, Subnet, VolumeSpec, async_trait,
};

use super::{Outcome, process};

/// The name under which the suite registers its wrapper.
pub const SPY: &str = "contract-spy";
const SPIED: &str = "RIGHTSIZE_CONTRACT_SPIED";

/// What has happened, and what is to go wrong.
#[derive(Default)]
pub(in crate::contract) struct Script {
    pub calls: Vec<&'static str>,
    /// Every container that was asked for.
    pub created: Vec<ContainerSpec>,
    /// How many more starts find their first host port taken.
    pub port_races: usize,
    pub without_checkpoints: bool,
    pub without_isolation: bool,
    /// The next answer of `copy_out`.
    pub archive: Option<File>,
    failures: HashMap<&'static str, VecDeque<Failure>>,
    stolen_ports: Vec<TcpListener>,
}

impl Script {
    /// Makes the next call of `method` that is not doomed already fail.
    pub(in crate::contract) fn fail(&mut self, method: &'static str, kind: FailureKind, why: &str) {
        self.fail_with(method, Failure::new(kind, why));
    }

    pub(in crate::contract) fn fail_with(&mut self, method: &'static str, failure: Failure) {
        self.failures.entry(method).or_default().push_back(failure);
    }

    /// The calls of these methods so far, in order.
    pub(in crate::contract) fn calls_of(&self, methods: &[&str]) -> Vec<&'static str> {
        self.calls.iter().copied().filter(|call| methods.contains(call)).collect()
    }
}

pub(in crate::contract) fn script() -> MutexGuard<'static, Script> {
    static SCRIPT: LazyLock<Mutex<Script>> = LazyLock::new(Mutex::default);
    SCRIPT.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Runs the rest of the case in a process whose backend is wrapped.
pub(in crate::contract) async fn rerun() -> Outcome {
    if env::var_os(SPIED).is_some() {
        return Ok(());
    }
    let spied = crate::backend_name().await?;
    process::rerun([("RIGHTSIZE_BACKEND", SPY.as_ref()), (SPIED, spied.as_ref())]).await
}

/// Connects the suite's wrapper.
pub async fn connect_spy() -> Result<impl Backend> {
    let spied = env::var(SPIED).unwrap_or_default();
    let driver = Driver::all().find(|driver| driver.name() == spied);
    let driver =
        driver.ok_or_else(|| Failure::other("only the contract suite uses this driver"))?;
    Ok(Spy(driver.connect().await?))
}

struct Spy(Arc<dyn Backend>);

impl Spy {
    fn enter(&self, method: &'static str) -> Result<&dyn Backend> {
        let mut script = script();
        script.calls.push(method);
        let failure = script.failures.get_mut(method).and_then(VecDeque::pop_front);
        failure.map_or(Ok(&*self.0), Err)
    }
}

#[async_trait]
impl Backend for Spy {
    fn capabilities(&self) -> Capabilities {
        let (mut capabilities, script) = (self.0.capabilities(), script());
        capabilities.checkpoint &= !script.without_checkpoints;
        capabilities.hardware_isolated &= !script.without_isolation;
        capabilities.image_builds = false;
        capabilities.changes = false;
        capabilities.layers = false;
        capabilities
    }

    async fn create(&self, spec: &ContainerSpec) -> Result<()> {
        script().created.push(spec.clone());
        self.enter("create")?.create(spec).await
    }

    async fn start(&self, spec: &ContainerSpec) -> Result<()> {
        {
            let mut script = script();
            if script.port_races > 0 {
                script.port_races -= 1;
                // If this fails, someone else has won the race for us.
                script.stolen_ports.extend(TcpListener::bind(("127.0.0.1", spec.ports[0].host)));
            }
        }
        self.enter("start")?.start(spec).await
    }

    async fn heal(&self, _: &ContainerSpec, _: &Failure) {
        // The fault was ours, so the driver has nothing to repair.
        script().calls.push("heal");
    }

    async fn copy_out(&self, name: &str, guest_path: &str) -> Result<File> {
        let backend = self.enter("copy_out")?;
        let archive = script().archive.take();
        match archive {
            Some(archive) => Ok(archive),
            None => backend.copy_out(name, guest_path).await,
        }
    }

    fn host(&self) -> &str {
        self.0.host()
    }

    fn endpoint(&self) -> Option<String> {
        self.0.endpoint()
    }

    fn cleanup_command(&self) -> Option<Vec<String>> {
        self.0.cleanup_command()
    }

    fn readiness_hint(&self, spec: &ContainerSpec) -> Option<String> {
        self.0.readiness_hint(spec)
    }

    fn checkpoint_reference(&self, suffix: &str) -> String {
        self.0.checkpoint_reference(suffix)
    }

    async fn pull_image(
        &self,
        image: &Reference,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        self.enter("pull_image")?.pull_image(image, progress).await
    }

    async fn find_image_for(
        &self,
        image: &Reference,
        platform: &Platform,
    ) -> Result<Option<ImageInfo>> {
        self.enter("find_image_for")?.find_image_for(image, platform).await
    }

    async fn pull_image_for(
        &self,
        image: &Reference,
        platform: &Platform,
        progress: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        self.enter("pull_image_for")?.pull_image_for(image, platform, progress).await
    }

    async fn architecture(&self) -> Result<String> {
        self.enter("architecture")?.architecture().await
    }

    async fn find_image(&self, image: &Reference) -> Result<Option<ImageInfo>> {
        self.enter("find_image")?.find_image(image).await
    }

    async fn load_images(&self, archive: File) -> Result<()> {
        self.enter("load_images")?.load_images(archive).await
    }

    async fn remove_image(&self, image: &Reference) -> Result<()> {
        self.enter("remove_image")?.remove_image(image).await
    }

    async fn create_network(&self, name: &str, labels: &Labels) -> Result<()> {
        self.enter("create_network")?.create_network(name, labels).await
    }

    async fn create_network_in(&self, subnet: Subnet, name: &str, labels: &Labels) -> Result<()> {
        self.enter("create_network_in")?.create_network_in(subnet, name, labels).await
    }

    async fn remove_network(&self, name: &str) -> Result<bool> {
        self.enter("remove_network")?.remove_network(name).await
    }

    async fn create_volume(&self, spec: VolumeSpec) -> Result<()> {
        self.enter("create_volume")?.create_volume(spec).await
    }

    async fn remove_volume(&self, name: &str) -> Result<bool> {
        self.enter("remove_volume")?.remove_volume(name).await
    }

    async fn adopt(&self, spec: &ContainerSpec) -> Result<()> {
        self.enter("adopt")?.adopt(spec).await
    }

    async fn state(&self, name: &str) -> Result<Option<State>> {
        self.enter("state")?.state(name).await
    }

    async fn wait(&self, name: &str) -> Result<Exit> {
        self.enter("wait")?.wait(name).await
    }

    async fn socket(&self, name: &str, guest_port: u16) -> Result<Socket> {
        self.enter("socket")?.socket(name, guest_port).await
    }

    async fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        self.enter("signal")?.signal(name, signal).await
    }

    async fn halt(&self, name: &str, grace: Duration) -> Result<()> {
        self.enter("halt")?.halt(name, grace).await
    }

    async fn set_partition(&self, network: &str, partition: &Partition) -> Result<()> {
        self.enter("set_partition")?.set_partition(network, partition).await
    }

    fn partition_helpers(&self, network: &str) -> Vec<String> {
        self.0.partition_helpers(network)
    }

    async fn set_paused(&self, name: &str, paused: bool) -> Result<()> {
        self.enter("set_paused")?.set_paused(name, paused).await
    }

    async fn remove(&self, name: &str) -> Result<bool> {
        self.enter("remove")?.remove(name).await
    }

    async fn logs(&self, name: &str, range: LogRange) -> Result<Chunks> {
        self.enter("logs")?.logs(name, range).await
    }

    async fn exec(&self, name: &str, spec: &ExecSpec, output: &mut Captured) -> Result<i32> {
        self.enter("exec")?.exec(name, spec, output).await
    }

    async fn copy_in(&self, name: &str, archive: File) -> Result<()> {
        self.enter("copy_in")?.copy_in(name, archive).await
    }

    async fn capture(&self, spec: &ContainerSpec, reference: &str) -> Result<()> {
        self.enter("capture")?.capture(spec, reference).await
    }

    async fn has_checkpoint(&self, reference: &str) -> Result<bool> {
        self.enter("has_checkpoint")?.has_checkpoint(reference).await
    }

    async fn remove_checkpoint(&self, reference: &str) -> Result<()> {
        self.enter("remove_checkpoint")?.remove_checkpoint(reference).await
    }

    async fn export_checkpoint(&self, reference: &str) -> Result<File> {
        self.enter("export_checkpoint")?.export_checkpoint(reference).await
    }

    async fn import_checkpoint(&self, artifact: File, reference: &str) -> Result<()> {
        self.enter("import_checkpoint")?.import_checkpoint(artifact, reference).await
    }
}
