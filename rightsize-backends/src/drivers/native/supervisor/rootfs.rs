//! A container's root: an overlay of its image's layers, mounted in the supervisor's namespace.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, io, thread};

use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use rustix::process::{chdir, chroot, pivot_root};
use rustix::thread::UnshareFlags;

use super::Plan;
use crate::Result;
use crate::drivers::native::context::Context;
use crate::drivers::native::sys;

pub(super) struct Rootfs {
    root: CString,
    /// The overlay's upper directory.
    pub(super) changes: PathBuf,
}

impl Rootfs {
    /// `layers` has the lowest first.
    pub(super) fn mount(directory: &Path, layers: &[PathBuf]) -> Result<Self> {
        let [root, changes, work] = ["root", "changes", "work"].map(|name| directory.join(name));
        [&root, &changes, &work].into_iter().try_for_each(fs::create_dir)?;
        // Topmost first. The kernel refuses a layer twice, and its upper place decides.
        let (given, mut layers) = (layers, Vec::<&PathBuf>::new());
        for layer in given.iter().rev() {
            if !layers.contains(&layer) {
                layers.push(layer);
            }
        }
        if layers.is_empty() {
            layers.push(&root);
        }
        overlay(&root, &changes, &work, &layers).cannot("mount the image").map_err(|failure| {
            failure.with_hint(
                "set `RIGHTSIZE_CACHE_DIR` to a directory on ext4, XFS or Btrfs; \
                 overlayfs cannot write to NFS or to another overlay",
            )
        })?;
        Ok(Self {
            root: CString::new(root.into_os_string().into_vec()).map_err(io::Error::from)?,
            changes,
        })
    }

    /// Makes the guest's root the calling thread's, so that the kernel resolves the guest's links.
    /// The working directory stays at the machine's root, for [`on_host`].
    pub(super) fn enter(&self) -> Result<()> {
        sys::unshare(UnshareFlags::FS)
            .and_then(|()| Ok(chroot(&self.root)?))
            .cannot("enter the container's root")
    }

    /// Does some work on a thread that has [entered](Self::enter).
    pub(super) fn visit<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        thread::scope(|scope| {
            let visitor = thread::Builder::new()
                .spawn_scoped(scope, || self.enter().and_then(|()| work()))?;
            visitor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Drops the machine's files from the mount namespace of a thread that has entered. It does not
    /// allocate.
    pub(super) fn pivot(&self) -> io::Result<()> {
        chroot(c".")?;
        chdir(&self.root)?;
        pivot_root(c".", c".")?;
        Ok(unmount(c".", UnmountFlags::DETACH)?)
    }

    pub(super) fn unmount(&self) -> Result<()> {
        match unmount(&self.root, UnmountFlags::DETACH) {
            // Deleting the cache takes the mount with it.
            Err(rustix::io::Errno::NOENT) => Ok(()),
            result => result.cannot("unmount the container's root"),
        }
    }
}

/// How a thread that has [entered](Rootfs::enter) spells a canonical path of this machine.
pub(super) fn on_host(path: &Path) -> &Path {
    let relative = path.strip_prefix("/").unwrap_or(path);
    if relative.as_os_str().is_empty() { Path::new(".") } else { relative }
}

/// Creates the directories that every start needs. A volume may stay a plain directory of the root,
/// which is as private and as short-lived as an anonymous volume.
pub(super) fn prepare(plan: &Plan) -> Result<()> {
    let config = &plan.image.config;
    let volumes = config.volumes.keys().map(String::as_str);
    for path in ["/dev", "/etc", "/proc", "/sys", config.workdir()].into_iter().chain(volumes) {
        fs::create_dir_all(Path::new("/").join(path)).cannot(format_args!("create `{path}`"))?;
    }
    Ok(())
}

/// The options must fit one page and cannot hold every character, so they name descriptors.
fn overlay(root: &Path, changes: &Path, work: &Path, layers: &[&PathBuf]) -> io::Result<()> {
    let layers = layers.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    let (changes, work) = (File::open(changes)?, File::open(work)?);
    let lower: Vec<String> = layers.iter().map(|layer| layer.as_raw_fd().to_string()).collect();
    // `volatile` skips every sync: no container survives a crash of the machine anyway.
    let options = CString::new(format!(
        "lowerdir={},upperdir={},workdir={},userxattr,volatile",
        lower.join(":"),
        changes.as_raw_fd(),
        work.as_raw_fd(),
    ))?;
    env::set_current_dir("/proc/self/fd")?;
    mount("overlay", root, "overlay", MountFlags::NODEV, &*options)?;
    env::set_current_dir("/")
}
