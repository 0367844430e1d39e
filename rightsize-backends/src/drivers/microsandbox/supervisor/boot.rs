//! What msb does to the machine: booting it, pausing it, and holding it still for a checkpoint.

use std::fs::{self, File};
use std::path::PathBuf;

use super::mounts::{self, Mounts};
use super::{Machine, Plan, Supervisor, copy, guest, lock, volumes};
use crate::drivers::microsandbox::agent::not_running;
use crate::drivers::microsandbox::{checkpoint, net};
use crate::host::supervised::context::Context;
use crate::{Failure, FailureKind, Protocol, Result, State};

const DEFAULT_MEMORY_MB: u64 = 512;
const DEFAULT_DISK_MB: u64 = 4096;
/// What the guest's kernel and agent take, beyond a share that grows with the memory.
const SYSTEM_MB: u64 = 128;

impl Supervisor {
    pub(super) fn boot(&self, archives: Vec<File>) -> Result<Mounts> {
        let Plan { msb, spec, image, directory } = &self.plan;
        let empty = volumes::find_empty(&msb.home, spec)?;
        let mounts = if Mounts::depend_on_the_image(spec) || !empty.is_empty() {
            // Only a running guest can tell which directories it has, and it takes no more mounts.
            self.create(empty.iter().map(|volume| volume.flag.clone()).collect())?;
            let mut scout = self.agent()?;
            empty.into_iter().try_for_each(|volume| volume.fill(&mut scout))?;
            let mounts = Mounts::plan(&msb.home, spec, Some(&mut scout))?;
            msb.remove_sandbox(&spec.name).map(|_| mounts)?
        } else {
            Mounts::plan(&msb.home, spec, None)?
        };
        self.create([self.port_flags(), mounts.flags()?, net::serve(&msb.home, spec)?].concat())?;
        self.check_ports()?;

        let mut agent = self.agent()?;
        guest::prepare(&mut agent, spec, &image.config).cannot("prepare the guest")?;
        if spec.restores {
            let copies = File::open(checkpoint::copies(directory))?;
            copy::unpack(&mut agent, copies, |path| !mounts.cover(path))?;
        }
        mounts.complete(&mut agent).cannot("complete the container's mounts")?;
        archives.into_iter().try_for_each(|it| copy::unpack(&mut agent, it, |_| true))?;
        Ok(mounts)
    }

    fn create(&self, more: Vec<String>) -> Result<()> {
        let Plan { msb, spec, image, .. } = &self.plan;
        let root = match (spec.restores, spec.tmpfs_root_mb) {
            (true, _) => format!("{}:format=raw,fstype=ext4", mounts::spelt(&self.disk())?),
            (false, Some(megabytes)) => format!("tmpfs:{megabytes}M"),
            (false, None) => format!("{}M", spec.disk_limit_mb.unwrap_or(DEFAULT_DISK_MB)),
        };
        // msb refuses a working directory that the image lacks, so the driver sets that itself.
        let mut arguments =
            ["create", "--quiet", "--pull=never", "--workdir=/"].map(String::from).to_vec();
        arguments.extend([format!("--name={}", spec.name), format!("--root-disk={root}")]);
        arguments.extend(spec.labels.iter().map(|(key, value)| format!("--label={key}={value}")));
        let memory = spec.memory_limit_mb.map(|limit| limit.saturating_add(limit / 32 + SYSTEM_MB));
        // msb refuses a tmpfs root that is larger than the machine's memory.
        let memory =
            memory.or(spec.tmpfs_root_mb.map(|root| root.saturating_add(DEFAULT_MEMORY_MB)));
        arguments.extend(memory.map(|megabytes| format!("--memory={megabytes}M")));
        arguments.extend(more);
        // The user is shown as the owner of what is mounted. A blank one stands for root.
        let create_for = |user: &str| {
            msb.run(&[&arguments[..], &[format!("--user={user:1}"), image.name.clone()]].concat())
        };
        match create_for(&image.config.user) {
            // The image has no `/etc/passwd`, and cannot be given one before the boot.
            Err(failure) if failure.message.contains("failed to resolve guest uid") => {
                msb.remove_sandbox(&spec.name).and_then(|_| create_for(""))
            }
            created => created,
        }
        .map(drop)
    }

    fn port_flags(&self) -> Vec<String> {
        let ports = self.plan.spec.ports.iter().map(|port| {
            let protocol = if port.protocol == Protocol::Udp { "/udp" } else { "" };
            format!("--port=127.0.0.1:{}:{}{protocol}", port.host, port.guest)
        });
        let flags: Vec<_> = ports.collect();
        // On a host with no route, a guest that publishes nothing gets no network at all.
        if flags.is_empty() { vec!["--port=127.0.0.1:0:1".to_owned()] } else { flags }
    }

    /// msb boots without a port that it cannot bind, and only logs that.
    fn check_ports(&self) -> Result<()> {
        let log = self.plan.msb.home.sandbox(&self.plan.spec.name).join("logs/runtime.log");
        let log = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
        log.lines().find_map(|line| line.split_once("port listener failed")).map_or(
            Ok(()),
            |(_, why)| {
                Err(Failure::new(FailureKind::PortInUse, format!("cannot publish a port:{why}")))
            },
        )
    }

    /// The disk that holds the container's changes to its image.
    fn disk(&self) -> PathBuf {
        let Plan { msb, spec, directory, .. } = &self.plan;
        if spec.restores {
            checkpoint::disk(directory)
        } else {
            msb.home.sandbox(&spec.name).join("upper.ext4")
        }
    }

    pub(super) fn set_paused(&self, paused: bool) -> Result<()> {
        let _machine = lock(&self.machine);
        if !lock(&self.life).status.is_alive() {
            return Err(not_running());
        }
        self.plan.msb.run(&[if paused { "pause" } else { "resume" }, &self.plan.spec.name])?;
        let status = &mut lock(&self.life).status;
        if status.is_alive() {
            status.state = if paused { State::Paused } else { State::Running };
        } else if paused {
            // It exited meanwhile, and its files must stay within reach.
            self.plan.msb.run(&["resume", &self.plan.spec.name])?;
        }
        Ok(())
    }

    pub(super) fn capture(&self, to: File) -> Result<()> {
        let Plan { msb, spec, image, .. } = &self.plan;
        let Machine::On(mounts) = &*lock(&self.machine) else { return Err(not_running()) };
        let copies = mounts.pack_copies().cannot("pack the start-time copies")?;
        msb.run(&["pause", "--guest-flush=required", &spec.name])?;
        let written = checkpoint::write(to, image, copies, &self.disk());
        msb.run(&["resume", &spec.name])?;
        written.cannot("store the checkpoint")
    }
}
