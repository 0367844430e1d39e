//! One run of the workload, from its namespaces to its exit, all on the thread that was asked.

use std::fs::File;
use std::io::PipeWriter;
use std::process::Child;
use std::sync::Arc;
use std::thread;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use rustix::thread::UnshareFlags;

use super::init::Init;
use super::life::{Now, Run};
use super::process::{self, Confinement};
use super::recorder::Recorder;
use super::single_id::{self, StepDown, Wish};
use super::{Supervisor, system_mounts};
use crate::drivers::native::cgroup::Cgroup;
use crate::drivers::native::context::Context;
use crate::drivers::native::ids::Ids;
use crate::drivers::native::net::{GuestNetwork, names};
use crate::drivers::native::wire::Caller;
use crate::drivers::native::{apparmor, sys};
use crate::oci::user::User;
use crate::{Exit, Failure, Result, State};

/// What the thread holds while the workload runs.
struct Booted {
    workload: Child,
    output: [PipeWriter; 2],
    step_down: Option<StepDown>,
    _network: GuestNetwork,
}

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
            let (recorder, output) =
                Recorder::new(self.journal.try_clone()?, now.status.journal_length)?;
            let recorder = Arc::new(recorder);
            now.recorder = Arc::downgrade(&recorder);
            thread::Builder::new().spawn_scoped(scope, move || {
                recorder.record(|length| self.life.record_output(length));
            })?;
            let booted = self.boot(&mut now, output)?;
            drop(now);
            caller.reply(Ok(()));
            Ok(Some(self.outlive(booted)))
        });
        match code {
            Ok(Some(code)) => {
                self.life.record_exit(Exit { code, out_of_memory: kills() > earlier_kills });
            }
            not_started => caller.reply(not_started.map(drop)),
        }
    }

    fn boot(&self, now: &mut Now, output: [PipeWriter; 2]) -> Result<Booted> {
        let plan = &self.plan;
        let (network, listeners, dead_end) =
            GuestNetwork::enter(plan, &now.addresses, &self.obstacles)?;
        now.addresses = network.addresses.clone();
        let namespaces = UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
        sys::unshare(namespaces | UnshareFlags::NEWPID)
            .cannot("make the container's namespaces")?;
        rustix::system::sethostname(names::host_name(&plan.spec).as_bytes())
            .cannot("set the host name")?;

        let processes = File::open("/proc")?;
        self.rootfs.enter()?;
        names::write_files(&plan.spec, &network.addresses)
            .cannot("write the container's `/etc/hosts`")?;
        system_mounts::mount_devices(plan, self.cgroup.as_ref())?;
        self.mounts.apply()?;
        apparmor::sidestep(&plan.machine.confined_programs)?;
        let user = User::find(&plan.image.config.user)?;
        output.iter().try_for_each(process::share)?;
        // Outside the cgroup, so that it is never the one killed for lack of memory.
        let init = Init::start(&self.rootfs, &Confinement::new(plan, &user, None)?, &output)?;
        system_mounts::protect_kernel()?;

        let may_step_down =
            matches!(plan.machine.ids, Ids::Single) && (user.uid, user.gid) == (0, 0);
        let step_down =
            may_step_down.then(|| StepDown::watch(&plan.image.config.entrypoint, processes));
        let step_down = step_down.transpose();
        let step_down = step_down.cannot("watch for a change of user")?;
        let workload = self.spawn_workload(&init, &user, &output, may_step_down)?;
        now.run = Some(Run { init, workload: workload.id() as i32, listeners, dead_end });
        now.status.state = State::Running;
        Ok(Booted { workload, output, step_down, _network: network })
    }

    fn spawn_workload(
        &self,
        init: &Init,
        user: &User,
        [stdout, stderr]: &[PipeWriter; 2],
        is_watched: bool,
    ) -> Result<Child> {
        let words = self.plan.image.config.command_line();
        let mut confinement = Confinement::new(&self.plan, user, self.cgroup.as_ref())?;
        if is_watched {
            confinement.keep_inherited_filter();
        }
        let mut command = self.command(&words, user, confinement)?;
        // `tini` would warn in each log that it is not PID 1.
        command.envs(single_id::is_init(&words[0]).then_some(("TINI_SUBREAPER", "1")));
        init.forward_signals_to(&mut command)?;
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn().map_err(|error| {
            Failure::other(format!("cannot run `{}`: {error}", words[0]))
                .with_hint("check that the image has this program, and its interpreter")
        })
    }

    /// Waits for the workload, ends what it has left behind, and gives its exit code.
    fn outlive(&self, mut booted: Booted) -> i32 {
        if let Some(step_down) = booted.step_down.take()
            && let Ok(Some(wish)) = step_down.wait(&booted.workload, &self.obstacles)
        {
            // If this fails, the container is seen to have been killed.
            let _ = self.start_again_as(&wish, &mut booted);
        }
        // It stays unreaped while others may still signal its id.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = waitid(WaitId::Pid(Pid::from_child(&booted.workload)), options);
        let _run = self.life.lock().run.take();
        process::exit_code(&mut booted.workload)
    }

    fn start_again_as(&self, wish: &Wish, booted: &mut Booted) -> Result<()> {
        let mut now = self.life.lock();
        booted.workload.kill()?;
        // It waits for our answer, so its id is still its own.
        let _ = sys::kill(wish.caller, libc::SIGKILL);
        let user = User::find(&wish.uid.to_string())?;
        let successor = self.spawn_workload(&now.run()?.init, &user, &booted.output, false)?;
        now.run.iter_mut().for_each(|run| run.workload = successor.id() as i32);
        process::exit_code(&mut std::mem::replace(&mut booted.workload, successor));
        if now.status.state == State::Paused { now.set_paused(true) } else { Ok(()) }
    }
}
