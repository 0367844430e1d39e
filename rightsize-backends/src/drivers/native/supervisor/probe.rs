//! Tries the steps of a start that a machine is most likely to refuse.

#![expect(unsafe_code)]

use std::fs;
use std::path::Path;

use rustix::thread::UnshareFlags;

use super::rootfs::Rootfs;
use super::system_mounts::KernelMount;
use crate::drivers::native::context::Context;
use crate::drivers::native::{helper, machine, sys};
use crate::{Failure, Result, host};

/// For a helper, which has one thread. `directory` is made and deleted.
pub(crate) fn probe(directory: &Path) -> Result<()> {
    helper::own_mounts().map_err(machine::explain_refusal)?;
    fs::create_dir(directory)?;
    let mounted = Rootfs::mount(directory, &[]).and_then(|rootfs| rootfs.unmount());
    host::delete_tree(directory)?;
    mounted.and_then(|()| mount_proc())
}

fn mount_proc() -> Result<()> {
    let proc = KernelMount::proc(Path::new("/proc"));
    sys::unshare(UnshareFlags::NEWPID).cannot("make a namespace for processes")?;
    // SAFETY: this is the only thread.
    let Some(child) = unsafe { sys::fork() }.cannot("fork")? else {
        sys::exit(proc.mount().is_err().into())
    };
    if sys::reap(child)? {
        return Ok(());
    }
    Err(Failure::other("cannot mount a `/proc`, as where parts of this machine's are covered")
        .with_hint("if the tests run in a container, give it `--privileged`"))
}
