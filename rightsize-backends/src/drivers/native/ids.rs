//! Which user and group ids containers can have, and the user namespace that grants them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, getegid, geteuid};
use rustix::thread::{CapabilitySet, capabilities};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::machine::find_program;
use crate::{Failure, Result};

/// Fewer would leave out `nobody`.
const ENOUGH_IDS: u32 = 65534;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Ids {
    /// The machine's own, with no user namespace.
    Root,
    /// The user is the guest's root, and the user's subordinate ids are the rest.
    Subordinate { users: Range, groups: Range },
    /// The user's one id stands for whichever a process is started as.
    Single,
}

/// A line of `/etc/subuid` or `/etc/subgid`, and the privileged program that applies it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Range {
    mapper: PathBuf,
    start: u32,
    count: u32,
}

impl Ids {
    pub(super) fn detect() -> Self {
        let uid = geteuid();
        let is_admin = capabilities(None)
            .is_ok_and(|capabilities| capabilities.effective.contains(CapabilitySet::SYS_ADMIN));
        if uid.is_root() && is_admin {
            // Root of a namespace such as `unshare -r` makes has no other id to give.
            let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
            let is_alone = map.split_whitespace().skip(2).eq(["1"]);
            return if is_alone { Self::Single } else { Self::Root };
        }
        let uid = uid.as_raw().to_string();
        let name = login_name(&uid);
        let range = |table: &str, mapper: &str| {
            let owners = [uid.as_str(), name.as_deref().unwrap_or(&uid)];
            let (start, count) = find_range(&fs::read_to_string(table).ok()?, owners)?;
            Some(Range { mapper: find_program(mapper)?, start, count })
        };
        match (range("/etc/subuid", "newuidmap"), range("/etc/subgid", "newgidmap")) {
            (Some(users), Some(groups)) => Self::Subordinate { users, groups },
            _ => Self::Single,
        }
    }

    /// Names the owners that unpacked files get, so that each kind has a store of its own.
    pub(super) fn key(&self) -> String {
        match self {
            Self::Root => "root".to_owned(),
            Self::Subordinate { users, groups } => format!("ids-{}-{}", users.start, groups.start),
            Self::Single => format!("id-{}", geteuid().as_raw()),
        }
    }

    /// Fills in the maps of a process that has just made a user namespace, from outside it.
    pub(super) fn grant(&self, pid: Pid) -> Result<()> {
        let (pid, uid, gid) = (pid.as_raw_nonzero().get(), geteuid().as_raw(), getegid().as_raw());
        if let Self::Subordinate { users, groups } = self {
            let mappers = [users.apply(pid, uid)?, groups.apply(pid, gid)?];
            return mappers.into_iter().try_for_each(succeeded);
        }
        let process = Path::new("/proc").join(pid.to_string());
        fs::write(process.join("setgroups"), "deny")
            .and_then(|()| fs::write(process.join("uid_map"), format!("0 {uid} 1")))
            .and_then(|()| fs::write(process.join("gid_map"), format!("0 {gid} 1")))
            .cannot("become root of a user namespace")
    }
}

impl Range {
    fn apply(&self, pid: i32, own: u32) -> Result<Child> {
        let arguments = [pid as u32, 0, own, 1, 1, self.start, self.count];
        let mut command = Command::new(&self.mapper);
        command.args(arguments.map(|number| number.to_string())).stdin(Stdio::null());
        command
            .stderr(Stdio::piped())
            .spawn()
            .cannot(format_args!("run `{}`", self.mapper.display()))
    }
}

fn succeeded(mapper: Child) -> Result<()> {
    let output = mapper.wait_with_output()?;
    if output.status.success() {
        return Ok(());
    }
    let reason = String::from_utf8_lossy(&output.stderr);
    Err(Failure::other(format!("cannot use this user's subordinate ids: {}", reason.trim()))
        .with_hint("check `/etc/subuid` and `/etc/subgid`, and that `newuidmap` is setuid root"))
}

/// Users of a directory service are not in `/etc/passwd`.
fn login_name(uid: &str) -> Option<String> {
    let passwd = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let entry = passwd.lines().find(|line| line.split(':').nth(2) == Some(uid));
    entry.and_then(|line| line.split(':').next()).map(String::from).or(std::env::var("USER").ok())
}

fn find_range(table: &str, owners: [&str; 2]) -> Option<(u32, u32)> {
    table.lines().find_map(|line| {
        let mut fields = line.trim().split(':');
        fields.next().filter(|owner| owners.contains(owner))?;
        let (start, count) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        (count >= ENOUGH_IDS).then_some((start, count))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_large_enough_range_by_name_or_number() {
        let table = "# ids\nann:100:10\n\nanna:5:65536\r\nann:200000:65536\n1001:300000:70000\nb:x";
        assert_eq!(find_range(table, ["1000", "ann"]), Some((200_000, 65536)));
        assert_eq!(find_range(table, ["1001", "bob"]), Some((300_000, 70000)));
        assert_eq!(find_range(table, ["1002", "b"]), None);
    }
}
