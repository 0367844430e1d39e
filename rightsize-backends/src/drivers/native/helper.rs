//! Helper processes: this program run again, and diverted before its `main`.
//!
//! Only a process with one thread can enter a user namespace, and a container must be able to
//! outlive the test that started it. So whatever needs privileges happens in a helper.

#![expect(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, panic, thread};

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::process::{self, Resource, Rlimit};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::ids::Ids;
use super::net::switch;
use super::tree::{self, Slice};
use super::wire::{Call, Caller};
use super::{machine, supervisor, sys};
use crate::{Failure, Result, host};

const MARK: &str = "__RIGHTSIZE_NATIVE_HELPER";
const INHERITED: [&str; 2] = ["LD_LIBRARY_PATH", host::TIMEOUT_SCALE];

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    /// Finds out whether this user may make namespaces.
    ProbeNamespaces,
    /// Also tries a container's mounts, in a new directory.
    ProbeMounts { directory: PathBuf },
    /// Looks after a container until it is removed. Comes with a listener.
    Supervise(Box<supervisor::Plan>),
    /// Holds a network until it is removed. Comes with a listener.
    Switch(switch::Plan),
    /// Unpacks a part of the file that it comes with, into a new directory.
    Unpack { directory: PathBuf, start: u64, length: u64, dialect: tree::Dialect },
    /// Packs a layer into the file that it comes with.
    Pack { directory: PathBuf },
    /// Deletes a tree, whoever owns its files, and answers with their size.
    Delete { directory: PathBuf },
}

/// Runs a task, and blocks until it is done or, if it stays, until it is ready.
pub(super) fn run<T: for<'de> Deserialize<'de>>(
    ids: &Ids,
    task: &Task,
    files: &[BorrowedFd<'_>],
) -> Result<T> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut child = Command::new("/proc/self/exe")
        .arg0("rightsize-native")
        .args(task.subject())
        // A guest can read the environment of its first process.
        .env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .env(MARK, "1")
        .process_group(0)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .cannot("start a helper process")?;
    let answer = Call::over(ours, &(ids, task), files).and_then(|call| call.wait());
    // It has handed over to a child of its own. Someone else may have reaped it.
    let _ = child.wait();
    answer.cannot("hear from a helper process")?
}

impl Task {
    pub(super) fn unpack(directory: &Path, archive: &Slice, dialect: tree::Dialect) -> Self {
        let Slice { start, length, .. } = *archive;
        Self::Unpack { directory: directory.to_owned(), start, length, dialect }
    }

    /// What `ps` shows.
    fn subject(&self) -> Option<&std::ffi::OsStr> {
        match self {
            Self::Supervise(plan) => plan.directory.file_name(),
            Self::Switch(plan) => plan.directory.file_name(),
            _ => None,
        }
    }
}

ctor::declarative::ctor! {
    #[ctor(unsafe, priority = 0)]
    fn divert() {
        if env::var_os(MARK).is_some() {
            sys::exit(i32::from(!matches!(panic::catch_unwind(main), Ok(Ok(())))));
        }
    }
}

fn main() -> io::Result<()> {
    // SAFETY: these were inherited, and nothing in this process knows of them.
    unsafe { sys::close_from(3) };
    sys::reset_signals();
    sys::ignore_signal(libc::SIGPIPE);
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let ((ids, task), mut caller): ((Ids, Task), _) = Caller::accept(socket)?;
    if let Err(failure) = detach(&ids, &task, &caller).and_then(|()| perform(task, &mut caller)) {
        caller.reply(Err::<(), _>(failure));
    }
    Ok(())
}

/// Carries on as root of a user namespace, in a process that its caller need not wait for.
fn detach(ids: &Ids, task: &Task, caller: &Caller) -> Result<()> {
    if matches!(ids, Ids::Root) {
        hand_over()?;
    } else if let Some(namespace) = user_namespace_to_join(task)? {
        hand_over()?;
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::User))
            .cannot("join the network's user namespace")?;
    } else {
        hand_over_in_user_namespace(ids, caller).map_err(machine::explain_refusal)?;
    }
    process::setsid().cannot("start a session")?;
    process::umask(Mode::from_raw_mode(0o022));
    let most = process::getrlimit(Resource::Nofile).maximum;
    // Refused if the hard limit is above what the kernel now allows; the soft one then stays.
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    Ok(env::set_current_dir("/")?)
}

fn hand_over() -> Result<()> {
    // SAFETY: `main` has not run, so this is the only thread.
    unsafe { sys::fork() }.cannot("fork")?.map_or(Ok(()), |_| sys::exit(0))
}

fn hand_over_in_user_namespace(ids: &Ids, caller: &Caller) -> Result<()> {
    let (mut outside, mut inside) = UnixStream::pair()?;
    // SAFETY: `main` has not run, so this is the only thread.
    if let Some(child) = unsafe { sys::fork() }.cannot("fork")? {
        drop(inside);
        if outside.read_exact(&mut [0]).is_ok() {
            match ids.grant(child) {
                Ok(()) => outside.write_all(&[0])?,
                Err(failure) => caller.reply(Err::<(), _>(machine::explain_refusal(failure))),
            }
        }
        sys::exit(0);
    }
    drop(outside);
    sys::unshare(UnshareFlags::NEWUSER).cannot("make a user namespace")?;
    inside.write_all(&[0])?;
    // Without a go-ahead, the parent has told the caller why.
    inside.read_exact(&mut [0]).map_err(|_| sys::exit(1))
}

/// Only within one user namespace can two network namespaces be wired together. So a container
/// joins that of its networks, and all networks have the same.
fn user_namespace_to_join(task: &Task) -> Result<Option<File>> {
    match task {
        Task::Supervise(plan) => {
            plan.networks.first().map(|it| switch::user_namespace(it)).transpose()
        }
        Task::Switch(plan) => Ok(plan.others.iter().find_map(|it| switch::user_namespace(it).ok())),
        _ => Ok(None),
    }
}

fn perform(task: Task, caller: &mut Caller) -> Result<()> {
    match task {
        Task::ProbeNamespaces => caller.reply(own_mounts().map_err(machine::explain_refusal)),
        Task::ProbeMounts { directory } => caller.reply(supervisor::probe(&directory)),
        Task::Supervise(plan) => supervisor::serve(*plan, caller)?,
        Task::Switch(plan) => switch::serve(&plan, caller)?,
        Task::Unpack { directory, start, length, dialect } => {
            let archive = Slice::new(caller.file::<File>()?.into(), start, length);
            fs::create_dir(&directory)?;
            // From here on no path, link or `..` leads outside.
            process::chroot(&directory).cannot("enter the new directory")?;
            env::set_current_dir("/")?;
            caller.reply(tree::unpack(archive, dialect));
        }
        Task::Pack { directory } => {
            let mut packer = tree::Packer::new(caller.file()?, tree::Dialect::Layer);
            packer.add(&directory, Path::new(""))?;
            caller.reply(packer.finish());
        }
        Task::Delete { directory } => {
            let size = tree::size(&directory);
            caller.reply(host::delete_tree(&directory).map(|()| size).map_err(Failure::from));
        }
    }
    Ok(())
}

/// Makes this process's mounts its own, so that they go with it however it ends.
pub(super) fn own_mounts() -> Result<()> {
    sys::unshare(UnshareFlags::NEWNS).cannot("make a mount namespace")?;
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
        .cannot("mount in a namespace of our own")
}

/// Once its socket has been deleted with the cache, nobody could ask this process to end.
pub(crate) fn exit_once_deleted(directory: &Path) -> io::Result<()> {
    const INTERVAL: Duration = Duration::from_secs(1);
    let socket =
        rustix::fs::open(directory.join("socket"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let socket = File::from(socket);
    let watch = move || {
        // A watch by inotify would be one of the 128 that a user may have.
        while socket.metadata().is_ok_and(|it| it.nlink() > 0) {
            thread::sleep(INTERVAL);
        }
        // If it has deleted the directory itself, it has yet to say so.
        thread::sleep(INTERVAL);
        sys::exit(0)
    };
    thread::Builder::new().spawn(watch).map(drop)
}
