//! Keeps the machine's AppArmor profiles off a guest's programs.
//!
//! A profile attaches to a path, even within a container: GitHub's runners have one for
//! `/usr/sbin/mysqld`. An engine avoids that with a profile of its own, which only root can load. So we
//! mount such a program under a second name, and cover the first with a link to it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{MoveMountFlags, OpenTreeFlags, mount_bind, move_mount, open_tree};

use super::context::Context;
use crate::Result;

/// The programs that this machine has a profile for.
pub(super) fn confined_programs() -> Vec<PathBuf> {
    let enabled = fs::read_to_string("/sys/module/apparmor/parameters/enabled");
    if enabled.is_ok_and(|it| it.starts_with('Y')) {
        named_in(Path::new("/etc/apparmor.d"))
    } else {
        Vec::new()
    }
}

/// A profile's file is called after its program, as `usr.sbin.mysqld` is. Only root may list those
/// that are loaded.
fn named_in(profiles: &Path) -> Vec<PathBuf> {
    let names = fs::read_dir(profiles).into_iter().flatten().flatten();
    let names = names.filter_map(|entry| entry.file_name().into_string().ok());
    let is_in_force =
        |name: &String| name.contains('.') && !profiles.join("disable").join(name).exists();
    names.filter(is_in_force).map(|name| Path::new("/").join(name.replace('.', "/"))).collect()
}

/// Makes the mount points, once. For a thread that has entered the guest's root.
pub(super) fn prepare(programs: &[PathBuf]) -> Result<()> {
    let mut twins = with_twins(programs);
    twins.try_for_each(|(_, twin)| File::create(twin).map(drop)).cannot("prepare for AppArmor")
}

/// For each start, once `/dev` is mounted.
pub(super) fn sidestep(programs: &[PathBuf]) -> Result<()> {
    for (program, twin) in with_twins(programs).filter(|(_, twin)| twin.is_file()) {
        redirect(program, &twin)
            .cannot(format_args!("keep AppArmor off `{}`", program.display()))?;
    }
    Ok(())
}

/// Those that the guest has, each with its second name. That is beside the first, since a program may
/// look for its other files from there.
fn with_twins(programs: &[PathBuf]) -> impl Iterator<Item = (&PathBuf, PathBuf)> {
    let is_there = |it: &&PathBuf| it.is_file() && it.canonicalize().is_ok_and(|real| real == **it);
    programs.iter().filter(is_there).map(|program| {
        let name = program.file_name().unwrap_or_default().display();
        (program, program.with_file_name(format!(".{name}")))
    })
}

fn redirect(program: &Path, twin: &Path) -> io::Result<()> {
    const LINK: &str = "/dev/.link";
    mount_bind(program, twin)?;
    symlink(twin, LINK)?;
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let link = open_tree(CWD, LINK, flags | OpenTreeFlags::AT_SYMLINK_NOFOLLOW)?;
    move_mount(link, "", CWD, program, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    fs::remove_file(LINK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_profile_in_force_that_is_called_after_a_path_counts() {
        let profiles = tempfile::tempdir().unwrap();
        fs::create_dir(profiles.path().join("disable")).unwrap();
        for name in ["usr.sbin.mysqld", "busybox", "usr.bin.man", "disable/usr.bin.man"] {
            fs::write(profiles.path().join(name), "").unwrap();
        }
        assert_eq!(named_in(profiles.path()), [Path::new("/usr/sbin/mysqld")]);
    }
}
