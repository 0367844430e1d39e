//! The mounts that a spec asks for. msb makes them as the machine boots, and none later.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::drivers::microsandbox::agent::{Agent, Attributes, Kind};
use crate::drivers::microsandbox::msb::Home;
use crate::host::supervised::context::Context;
use crate::oci::file_archive::Packer;
use crate::{ContainerSpec, Failure, Result, VolumeMount, host};

/// By guest path, parents first.
#[derive(Default)]
pub(super) struct Mounts(BTreeMap<PathBuf, Source>);

enum Source {
    Copy(PathBuf),
    /// A link of a copied tree, which cannot be mounted and is made instead.
    Link(PathBuf),
    Live {
        host_path: PathBuf,
        is_read_only: bool,
    },
    Memory {
        size_mb: Option<u64>,
    },
}

impl Source {
    fn is_file(&self) -> bool {
        matches!(self, Self::Copy(host_path) | Self::Live { host_path, .. } if host_path.is_file())
    }
}

impl Mounts {
    pub(super) fn depend_on_the_image(spec: &ContainerSpec) -> bool {
        spec.copies.iter().any(|copy| copy.staged.is_dir())
    }

    /// `guest` has the image's files, if the mounts depend on those.
    pub(super) fn plan(
        home: &Home,
        spec: &ContainerSpec,
        mut guest: Option<&mut Agent>,
    ) -> Result<Self> {
        let mut mounts = Self::default();
        for copy in &spec.copies {
            (mounts.merge(&copy.staged, Path::new(&copy.guest_path), &mut guest))
                .cannot(format_args!("copy to `{}`", copy.guest_path))?;
        }
        let live = spec.mounts.iter().map(|it| {
            (
                &it.guest_path,
                Source::Live { host_path: it.host_path.clone(), is_read_only: it.is_read_only },
            )
        });
        let tmpfs =
            spec.tmpfs.iter().map(|it| (&it.guest_path, Source::Memory { size_mb: it.size_mb }));
        let mut volumes = Vec::new();
        for VolumeMount { name, guest_path, is_read_only, .. } in &spec.volumes {
            let (host_path, is_read_only) = (home.volume_files(name)?, *is_read_only);
            volumes.push((guest_path, Source::Live { host_path, is_read_only }));
        }
        for (path, source) in live.chain(volumes).chain(tmpfs) {
            // The guest cannot make a mount point in a read-only tree.
            mounts.place_in_copy(Path::new(path)).map_or(Ok(()), fs::create_dir_all)?;
            mounts.0.insert(path.into(), source);
        }
        mounts.refuse_files_in_read_only_mounts()?;
        Ok(mounts)
    }

    /// msb opens a file's mount point for writing, even one that is there already.
    fn refuse_files_in_read_only_mounts(&self) -> Result<()> {
        for (path, _) in self.0.iter().filter(|(_, source)| source.is_file()) {
            let outer = path.ancestors().skip(1).find_map(|it| self.0.get_key_value(it));
            if let Some((outer, Source::Copy(_) | Source::Live { is_read_only: true, .. })) = outer
            {
                let (file, outer) = (path.display(), outer.display());
                let what = format!("mounting the file `{file}` within the read-only `{outer}`");
                return Err(Failure::unsupported(what)
                    .with_hint("make the folder writable, or put the file into it beforehand"));
            }
        }
        Ok(())
    }

    /// Only a mount stops root from writing, but one on a directory would hide the image's files.
    fn merge(
        &mut self,
        staged: &Path,
        path: &Path,
        guest: &mut Option<&mut Agent>,
    ) -> io::Result<()> {
        let (kind, place) = (staged.symlink_metadata()?.file_type(), self.place_in_copy(path));
        let mut is_directory_already = || match (&place, guest.as_deref_mut()) {
            (Some(place), _) => place.symlink_metadata().is_ok_and(|it| it.is_dir()),
            (None, guest) => guest.is_some_and(|guest| {
                guest.metadata(&path.to_string_lossy()).is_ok_and(|it| it.kind == Kind::Dir)
            }),
        };
        if kind.is_dir() && is_directory_already() {
            for child in fs::read_dir(staged)? {
                let name = child?.file_name();
                self.merge(&staged.join(&name), &path.join(&name), guest)?;
            }
        } else if let Some(place) = place {
            host::create_parent(&place)?;
            fs::rename(staged, place)?;
        } else if kind.is_symlink() {
            self.0.insert(path.to_owned(), Source::Link(fs::read_link(staged)?));
        } else {
            self.0.insert(path.to_owned(), Source::Copy(staged.to_owned()));
        }
        Ok(())
    }

    /// Where `path` is on this machine, if it is within a copy and reached through no link.
    fn place_in_copy(&self, path: &Path) -> Option<PathBuf> {
        let (mount_point, source) = path.ancestors().find_map(|it| self.0.get_key_value(it))?;
        let Source::Copy(staged) = source else { return None };
        let within = path.strip_prefix(mount_point).ok()?;
        let place: PathBuf = staged.components().chain(within.components()).collect();
        let mut parents = place.ancestors().skip(1).take_while(|it| it.starts_with(staged));
        (!parents.any(Path::is_symlink)).then_some(place)
    }

    /// Whether this path of the guest is a mount point or below one.
    pub(super) fn cover(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|path| self.0.contains_key(path))
    }

    /// For `msb create`.
    pub(super) fn flags(&self) -> Result<Vec<String>> {
        let flag = |(path, source): (&PathBuf, &Source)| match source {
            Source::Link(_) => None,
            Source::Copy(staged) => Some(share(staged, path, true)),
            Source::Live { host_path, is_read_only } => Some(share(host_path, path, *is_read_only)),
            Source::Memory { size_mb } => {
                let size = size_mb.map(|size| format!(":{size}M")).unwrap_or_default();
                Some(spelt(path).map(|path| format!("--tmpfs={path}{size}")))
            }
        };
        self.0.iter().filter_map(flag).collect()
    }

    /// Does what msb has no flag for.
    pub(super) fn complete(&self, guest: &mut Agent) -> io::Result<()> {
        let open_to_all = Attributes { mode: Some(0o1777), ..Attributes::default() };
        self.0.iter().try_for_each(|(path, source)| match (&path.to_string_lossy(), source) {
            (path, Source::Memory { .. }) => guest.set(path, true, open_to_all),
            (path, Source::Link(target)) => {
                let _ = guest.remove_file(path);
                guest.symlink(&target.to_string_lossy(), path)
            }
            _ => Ok(()),
        })
    }

    /// Empties the directories in memory, as a new boot would.
    pub(super) fn forget(&self, guest: &mut Agent) -> io::Result<()> {
        let in_memory = self.0.iter().filter(|(_, source)| matches!(source, Source::Memory { .. }));
        let mut directories: Vec<_> =
            in_memory.map(|(path, _)| path.to_string_lossy().into_owned()).collect();
        directories.push("/dev/shm".to_owned());
        while let Some(directory) = directories.pop() {
            for entry in guest.read_dir(&directory)? {
                match self.0.keys().find(|path| path.starts_with(&entry.path)) {
                    Some(_) if self.0.contains_key(Path::new(&entry.path)) => {}
                    Some(_) => directories.push(entry.path),
                    None if entry.kind == Kind::Dir => guest.remove_dir_all(&entry.path)?,
                    None => guest.remove_file(&entry.path)?,
                }
            }
        }
        Ok(())
    }

    /// The copies, which are not on the guest's disk, as an archive to unpack at its `/`.
    pub(super) fn pack_copies(&self) -> io::Result<File> {
        let mut packer = Packer::new()?;
        for (path, source) in &self.0 {
            if let Source::Copy(staged) = source {
                packer.tree(&path.to_string_lossy(), staged)?;
            }
        }
        packer.finish()
    }
}

/// The flag that mounts a path of this machine.
pub(super) fn share(host_path: &Path, guest_path: &Path, is_read_only: bool) -> Result<String> {
    let kind = if host_path.is_dir() { "dir" } else { "file" };
    let access = if is_read_only { "ro" } else { "rw" };
    let (source, target) = (spelt(host_path)?, spelt(guest_path)?);
    // Relaxed, so that a file system without extended attributes can be shared too.
    Ok(format!("--mount-{kind}={source}:{target}:{access},stat-virt=relaxed"))
}

/// A path as part of a flag. msb splits those at these marks, and has no way to quote them.
pub(super) fn spelt(path: &Path) -> Result<&str> {
    path.to_str().filter(|path| !path.contains([':', ',', ';'])).ok_or_else(|| {
        Failure::unsupported(format!("mounting `{}`", path.display()))
            .with_hint("use a path without `:`, `,` or `;`, or a writable copy, which is no mount")
    })
}
