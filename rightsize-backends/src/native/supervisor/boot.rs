//! One run of the workload, from its namespaces to its exit, all on the thread that was asked.

use std::io::{self, PipeWriter};
use std::process::Child;
use std::thread;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use rustix::thread::UnshareFlags;

use super::init::Init;
use super::life::{Now, Run};
use super::process::{self, Confinement};
use super::user::User;
use super::{Supervisor, system_mounts};
use crate::native::cgroup::Cgroup;
use crate::native::context::Context;
use crate::native::net::GuestNetwork;
use crate::native::wire::Caller;
use crate::native::{journal, sys};
use crate::{Exit, Failure, Result, State};

impl Supervisor {
    /// Answers once the workload runs, and returns once it has exited.
    pub(super) fn run(&self, caller: Caller) {
        let kills = || self.cgroup.as_ref().map_or(0, Cgroup::kills);
        let earlier_kills = kills();
        // The scope ends when the last of the output is in the journal.
        let code = thread::scope(|scope| {
            let mut now = self.life.lock();
            if now.is_alive() {
                return Ok(None);
            }
            let ((stdout, out), (stderr, err)) = (io::pipe()?, io::pipe()?);
            let length = now.status.journal_length;
            thread::Builder::new().spawn_scoped(scope, move || {
                let grown = |length| self.life.record_output(length);
                journal::record([stdout, stderr], &self.journal, length, grown);
            })?;
            let (network, workload) = self.boot(&mut now, [out, err])?;
            drop(now);
            caller.reply(Ok(()));
            let code = self.outlive(workload);
            drop(network);
            Ok(Some(code))
        });
        match code {
            Ok(Some(code)) => {
                self.life.record_exit(Exit { code, out_of_memory: kills() > earlier_kills });
            }
            not_started => caller.reply(not_started.map(drop)),
        }
    }

    fn boot(&self, now: &mut Now, output: [PipeWriter; 2]) -> Result<(GuestNetwork, Child)> {
        let plan = &self.plan;
        let (network, listeners) = GuestNetwork::enter(plan, now.address)?;
        now.address = Some(network.address);
        let namespaces = UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
        sys::unshare(namespaces | UnshareFlags::NEWPID)
            .cannot("make the container's namespaces")?;
        rustix::system::sethostname(plan.spec.name.as_bytes()).cannot("set the host name")?;

        self.rootfs.enter()?;
        network.write_files(&plan.spec).cannot("write the container's `/etc/hosts`")?;
        system_mounts::mount_devices(&plan.machine.ids, self.cgroup.as_ref())?;
        self.mounts.apply()?;
        let user = User::of_workload(plan)?;
        output.iter().try_for_each(process::share)?;
        // Outside the cgroup, so that it is never the one killed for lack of memory.
        let init = Init::start(&self.rootfs, &Confinement::new(plan, &user, None)?, &output)?;
        system_mounts::protect_kernel()?;

        let words = plan.image.config.command_line();
        let [stdout, stderr] = output;
        let mut command = self.command(&words, &user)?;
        let workload = command.stdout(stdout).stderr(stderr).spawn().map_err(|error| {
            Failure::other(format!("cannot run `{}`: {error}", words[0]))
                .with_hint("check that the image has this program, and its interpreter")
        })?;
        now.run = Some(Run { init, workload: workload.id() as i32, listeners });
        now.status.state = State::Running;
        Ok((network, workload))
    }

    /// Waits for the workload, ends what it has left behind, and gives its exit code.
    fn outlive(&self, mut workload: Child) -> i32 {
        // It stays unreaped while others may still signal its id.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = waitid(WaitId::Pid(Pid::from_child(&workload)), options);
        let run = self.life.lock().run.take();
        let code = process::exit_code(&mut workload);
        drop(run);
        code
    }
}
