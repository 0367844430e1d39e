//! The mounts that a spec asks for. All of this runs on a thread that has entered the root.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::mount::{MountFlags, mount, mount_bind_recursive, mount_remount};

use super::Plan;
use super::rootfs::on_host;
use crate::drivers::native::context::Context;
use crate::{Mount, Result, host};

/// By guest path, parents first.
pub(super) struct Mounts(Vec<(PathBuf, Source)>);

enum Source {
    Copy(PathBuf),
    Live { path: PathBuf, is_read_only: bool },
    Memory { size_mb: Option<u64> },
}

impl Mounts {
    /// Decides, while the root is still as the image has it, how each copy is merged in.
    pub(super) fn plan(plan: &Plan) -> Result<Self> {
        let (spec, mut mounts) = (&plan.spec, Self(Vec::new()));
        for tmpfs in &spec.tmpfs {
            mounts
                .0
                .push((tmpfs.guest_path.clone().into(), Source::Memory { size_mb: tmpfs.size_mb }));
        }
        for Mount { host_path: path, guest_path, is_read_only } in spec.mounts.iter().cloned() {
            mounts.0.push((guest_path.into(), Source::Live { path, is_read_only }));
        }
        for (volume, path) in spec.volumes.iter().zip(plan.volumes.iter().cloned()) {
            let source = Source::Live { path, is_read_only: volume.is_read_only };
            mounts.0.push((volume.guest_path.clone().into(), source));
        }
        for copy in &spec.copies {
            (mounts.merge(&copy.staged, Path::new(&copy.guest_path)))
                .cannot(format_args!("copy to `{}`", copy.guest_path))?;
        }
        mounts.0.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(mounts)
    }

    /// Only a mount stops root from writing, but one on a directory would hide the image's files.
    fn merge(&mut self, staged: &Path, guest_path: &Path) -> io::Result<()> {
        let kind = on_host(staged).symlink_metadata()?.file_type();
        if kind.is_symlink() {
            let _ = fs::remove_file(guest_path);
            symlink(fs::read_link(on_host(staged))?, guest_path)?;
        } else if kind.is_dir() && guest_path.exists() {
            for child in fs::read_dir(on_host(staged))? {
                let name = child?.file_name();
                self.merge(&staged.join(&name), &guest_path.join(&name))?;
            }
        } else {
            self.0.push((guest_path.to_owned(), Source::Copy(staged.to_owned())));
        }
        Ok(())
    }

    /// The staged path and the guest path of each copy.
    pub(super) fn copies(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().filter_map(|(guest_path, source)| match source {
            Source::Copy(staged) => Some((&**staged, &**guest_path)),
            _ => None,
        })
    }

    pub(super) fn apply(&self) -> Result<()> {
        for (guest_path, source) in &self.0 {
            match source {
                Source::Copy(path) | Source::Live { path, .. } => bind(path, guest_path),
                Source::Memory { size_mb } => {
                    let size = size_mb.map(|size| format!(",size={size}m")).unwrap_or_default();
                    tmpfs(guest_path, &format!("mode=1777{size}"))
                }
            }
            .cannot(format_args!("mount `{}`", guest_path.display()))?;
        }
        // Last, since one may have had to take the mount point of another.
        let mut read_only = self.0.iter().filter(|(_, source)| {
            matches!(source, Source::Copy(_) | Source::Live { is_read_only: true, .. })
        });
        read_only.try_for_each(|(guest_path, _)| {
            make_read_only(guest_path).cannot(format_args!("protect `{}`", guest_path.display()))
        })
    }
}

pub(super) fn bind(host_path: &Path, guest_path: &Path) -> io::Result<()> {
    if on_host(host_path).metadata()?.is_dir() {
        fs::create_dir_all(guest_path)?;
    } else if !guest_path.exists() {
        host::create_parent(guest_path)?;
        File::create(guest_path)?;
    }
    Ok(mount_bind_recursive(on_host(host_path), guest_path)?)
}

pub(super) fn tmpfs(guest_path: impl AsRef<Path>, options: &str) -> io::Result<()> {
    fs::create_dir_all(&guest_path)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount("tmpfs", guest_path.as_ref(), "tmpfs", flags, &*CString::new(options)?)?)
}

/// A user namespace may add restrictions to a mount, but must repeat those that it has.
pub(super) fn make_read_only(guest_path: &Path) -> io::Result<()> {
    let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
    flags.set(MountFlags::NOEXEC, statvfs(guest_path)?.f_flag.contains(StatVfsMountFlags::NOEXEC));
    Ok(mount_remount(guest_path, flags, "")?)
}
