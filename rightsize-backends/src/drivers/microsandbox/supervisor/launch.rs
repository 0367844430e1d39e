//! A supervisor is this program run again, and diverted before its `main`.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::{env, io, panic, thread};

use rustix::process::{self, Resource, Rlimit};

use super::Plan;
use crate::Result;
use crate::host::detached;
use crate::host::supervised::context::Context;
use crate::host::supervised::wire::{Call, Caller};

const MARK: &str = "__RIGHTSIZE_MICROSANDBOX_SUPERVISOR";

/// Starts a supervisor, and blocks until it answers calls.
pub(crate) fn launch(plan: &Plan) -> Result<()> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut child = detached::command("rightsize-microsandbox")
        .arg(&plan.spec.name)
        .env(MARK, "1")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .cannot("start the container's supervisor")?;
    // Only so that it leaves no zombie.
    thread::Builder::new().spawn(move || child.wait())?;
    Call::over(ours, plan, &[]).and_then(|call| call.wait()).cannot("hear from the supervisor")?
}

ctor::declarative::ctor! {
    #[ctor(unsafe, priority = 0)]
    fn divert() {
        // SAFETY: this is a constructor.
        if unsafe { detached::take_task(MARK) }.is_some() {
            let _ = panic::catch_unwind(main);
            detached::exit(0);
        }
    }
}

fn main() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    env::set_current_dir("/")?;
    // Each connection of the guest takes descriptors here and in msb, which inherits the limit.
    let most = process::getrlimit(Resource::Nofile).maximum;
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    let (plan, creator) = Caller::accept(socket)?;
    creator.reply(super::serve(plan, &creator));
    Ok(())
}
