//! The helper that looks after one container, from its creation to its removal.
//!
//! Namespaces and the root directory belong to threads, so each call's thread goes where its work
//! is and ends there.

mod boot;
mod exec;
mod files;
mod init;
mod life;
mod mounts;
mod movable;
mod probe;
mod process;
mod recorder;
mod rootfs;
mod single_id;
mod system_mounts;
mod volumes;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::life::Life;
use self::mounts::Mounts;
pub(super) use self::probe::probe;
use self::rootfs::Rootfs;
use self::volumes::Volume;
use super::cgroup::{self, Cgroup};
use super::context::Context;
use super::machine::Machine;
use super::obstacles::Obstacles;
use super::store::Image;
use super::wire::{self, Caller};
use super::{apparmor, helper, journal, sys};
use crate::host::supervised::status::Query;
use crate::{ContainerSpec, ExecSpec, Failure, Result, host};

/// All that a supervisor is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) machine: Machine,
    pub(super) spec: ContainerSpec,
    /// With the spec's settings applied.
    pub(super) image: Image,
    pub(super) directory: PathBuf,
    /// The directories of the image's layers, lowest first.
    pub(super) layers: Vec<PathBuf>,
    /// The directories of the spec's networks, in their order.
    pub(super) networks: Vec<PathBuf>,
    /// The directories of the spec's volumes, in their order.
    pub(super) volumes: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Start,
    Socket {
        port: u16,
    },
    Signal(i32),
    Halt {
        grace: Duration,
    },
    SetPaused(bool),
    /// Comes with the command's standard streams.
    Exec(ExecSpec),
    /// Comes with the archive.
    CopyIn,
    /// Comes with the file to fill.
    CopyOut {
        path: PathBuf,
    },
    /// Comes with the file to fill with a layer.
    Capture,
    /// Answers with the limits of this machine that the container has run into.
    Obstacles,
    Remove,
    #[serde(untagged)]
    Query(Query),
}

struct Supervisor {
    plan: Plan,
    rootfs: Rootfs,
    volumes: Vec<Volume>,
    mounts: Mounts,
    cgroup: Option<Cgroup>,
    journal: File,
    life: Life,
    obstacles: Obstacles,
}

/// Creates the container and answers calls. Returns only if it cannot be created.
pub(super) fn serve(plan: Plan, creator: &mut Caller) -> Result<()> {
    let listener = creator.file()?;
    let supervisor = Supervisor::new(plan)?;
    helper::exit_once_deleted(&supervisor.plan.directory)?;
    creator.reply(Ok(()));
    wire::serve(&listener, |request, caller| supervisor.answer(request, caller))
}

impl Supervisor {
    fn new(plan: Plan) -> Result<Self> {
        helper::own_mounts()?;
        let rootfs = Rootfs::mount(&plan.directory, &plan.layers)?;
        let (volumes, mounts) = rootfs.visit(|| {
            rootfs::prepare(&plan)?;
            movable::make_directories_movable(&plan)?;
            apparmor::prepare(&plan.machine.confined_programs)?;
            volumes::fill_shared(&plan)?;
            Ok((volumes::mount_unsynced(&plan)?, Mounts::plan(&plan)?))
        })?;
        let cgroup = plan.spec.memory_limit_mb.map(|megabytes| {
            let parent = plan.machine.cgroups.as_ref();
            let parent = parent.ok_or_else(|| Failure::unsupported("memory limits"))?;
            parent.create(&plan.directory, megabytes).cannot("set the memory limit")
        });
        let cgroup = cgroup.transpose()?;
        let journal = File::create_new(journal::path(&plan.directory))?;
        Ok(Self {
            plan,
            rootfs,
            volumes,
            mounts,
            cgroup,
            journal,
            life: Life::new(),
            obstacles: Obstacles::default(),
        })
    }

    fn answer(&self, request: Request, mut caller: Caller) {
        match request {
            Request::Start => self.run(caller),
            Request::Query(query) => self.life.answer(query, caller),
            Request::Socket { port } => caller.reply(Ok(self.life.socket(port))),
            Request::Signal(signal) => caller.reply(self.life.signal(signal)),
            Request::Halt { grace } => {
                caller.reply(self.life.halt(self.plan.image.config.stop_signal(), grace));
            }
            Request::SetPaused(paused) => caller.reply(self.life.set_paused(paused)),
            Request::Exec(spec) => {
                let code = self.exec(&spec, &mut caller);
                caller.reply(code);
            }
            Request::CopyIn => {
                let done = caller.file().and_then(|archive| self.copy_in(archive));
                caller.reply(done);
            }
            Request::CopyOut { path } => {
                let done = caller.file().and_then(|archive| self.copy_out(&path, archive));
                caller.reply(done);
            }
            Request::Capture => {
                let done = caller.file().and_then(|layer| self.capture(layer));
                caller.reply(done);
            }
            Request::Obstacles => {
                self.life.lock().run.iter().flat_map(|run| &run.dead_end).for_each(|it| it.look());
                caller.reply(Ok(self.obstacles.describe()));
            }
            Request::Remove => {
                let _forever = self.life.end();
                caller.reply(self.delete());
                sys::exit(0);
            }
        }
    }

    fn delete(&self) -> Result<()> {
        self.rootfs.unmount()?;
        cgroup::remove(&self.plan.directory).cannot("remove the container's cgroup")?;
        host::delete_tree(&self.plan.directory).cannot("delete the container's files")
    }
}
