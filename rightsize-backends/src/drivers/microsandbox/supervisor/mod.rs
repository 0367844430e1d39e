//! The process that looks after one container, from its creation to its removal.
//!
//! It boots the machine at the first start, and keeps it until the removal. So the files of a
//! container that has exited can still be read, and a restart boots nothing.

mod boot;
mod copy;
mod guest;
mod launch;
mod mounts;
mod volumes;
mod workload;

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, RwLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) use self::guest::fatal_signal;
pub(super) use self::launch::launch;
use self::mounts::Mounts;
use self::workload::Life;
use super::agent::{Agent, not_running};
use super::image::Image;
use super::lock;
use super::msb::Msb;
use super::net::Member;
use crate::host::delete_tree;
use crate::host::supervised::context::Context;
use crate::host::supervised::journal;
use crate::host::supervised::status::Query;
use crate::host::supervised::wire::{self, Caller};
use crate::{ContainerSpec, Result, Socket, State};

/// All that a supervisor is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) msb: Msb,
    pub(super) spec: ContainerSpec,
    /// With the spec's settings applied.
    pub(super) image: Image,
    pub(super) directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Start,
    /// The image with the container's settings, if the workload runs.
    Settings,
    Socket {
        port: u16,
    },
    Signal(i32),
    Halt {
        grace: Duration,
    },
    SetPaused(bool),
    /// Comes with the archive.
    CopyIn,
    /// Comes with the file to fill.
    CopyOut {
        path: String,
    },
    /// Comes with the file to fill with a checkpoint.
    Capture,
    Remove,
    #[serde(untagged)]
    Query(Query),
}

struct Supervisor {
    plan: Plan,
    journal: File,
    /// Shared by copies, which the pause of a checkpoint would cut short. Taken before `machine`.
    files: RwLock<()>,
    /// Held while msb works on the machine, and taken before `life`.
    machine: Mutex<Machine>,
    life: Mutex<Life>,
    exited: Condvar,
}

enum Machine {
    /// With the archives to unpack once it has booted.
    Off(Vec<File>),
    On(Mounts),
}

/// Answers calls until the container is removed. Returns only if it cannot begin.
fn serve(plan: Plan, creator: &Caller) -> Result<()> {
    let listener = wire::listen(&plan.directory).cannot("open the container's socket")?;
    let supervisor = Supervisor {
        journal: File::create_new(journal::path(&plan.directory))?,
        plan,
        files: RwLock::default(),
        machine: Mutex::new(Machine::Off(Vec::new())),
        life: Mutex::default(),
        exited: Condvar::new(),
    };
    creator.reply(Ok(()));
    wire::serve(&listener, |request, caller| supervisor.answer(request, caller))
}

impl Supervisor {
    fn answer(&self, request: Request, mut caller: Caller) {
        match request {
            Request::Query(query) => lock(&self.life).answer(query, caller),
            Request::Start => self.run(caller),
            Request::Settings => {
                caller.reply(self.is_running().then_some(&self.plan.image).ok_or_else(not_running));
            }
            Request::Socket { port } => caller.reply(self.socket(port)),
            Request::Signal(signal) => caller.reply(lock(&self.life).signal(signal)),
            Request::Halt { grace } => caller.reply(self.halt(grace)),
            Request::SetPaused(paused) => caller.reply(self.set_paused(paused)),
            Request::CopyIn => {
                let _files = self.files.read();
                let done = caller.file().and_then(|archive| self.copy_in(archive));
                caller.reply(done);
            }
            Request::CopyOut { path } => {
                let _files = self.files.read();
                let done = caller.file().and_then(|to| copy::pack(&mut self.agent()?, &path, to));
                caller.reply(done);
            }
            Request::Capture => {
                let _files = self.files.write();
                let done = caller.file().and_then(|checkpoint| self.capture(checkpoint));
                caller.reply(done);
            }
            Request::Remove => self.remove(&caller),
        }
    }

    fn agent(&self) -> Result<Agent> {
        Agent::connect(&self.plan.msb.home.agent_socket(&self.plan.spec.name))
    }

    fn is_running(&self) -> bool {
        lock(&self.life).status.state == State::Running
    }

    fn socket(&self, port: u16) -> Result<Socket> {
        if self.is_running() { Ok(self.agent()?.socket(port)?) } else { Ok(Socket::Closed) }
    }

    fn copy_in(&self, archive: File) -> Result<()> {
        if let Machine::Off(archives) = &mut *lock(&self.machine) {
            archives.push(archive);
            return Ok(());
        }
        copy::unpack(&mut self.agent()?, archive, |_| true)
    }

    /// Ends the process, unless the removal fails.
    fn remove(&self, caller: &Caller) {
        let Plan { msb, spec, directory, .. } = &self.plan;
        let _machine = lock(&self.machine);
        Member::leave(&msb.home, spec);
        let removed = msb
            .remove_sandbox(&spec.name)
            .and_then(|_| delete_tree(directory).cannot("delete the container's files"));
        let is_gone = removed.is_ok();
        caller.reply(removed);
        if is_gone {
            crate::host::detached::exit(0);
        }
    }
}
