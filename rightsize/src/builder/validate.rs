//! Settings are checked and normalised once, before any work.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;

use super::{Blueprint, engine_options};
use crate::files::{guest_path, is_within};
use crate::{Error, Files, Result};

/// A pebibyte. More would overflow a count of bytes on its way to the kernel.
const MAX_MB: u64 = 1 << 30;

impl Blueprint {
    pub(crate) fn validated(mut self) -> Result<Self> {
        self.image()?.check()?;
        check_env(&self.env)?;
        let words = self.entrypoint.iter().chain(&self.command).flatten();
        check_words("the command", words.chain(&self.user))?;
        self.check_limits()?;
        self.engine_options.iter().try_for_each(engine_options::check)?;
        self.normalise_addresses()?;
        self.normalise_paths()?;
        self.waits.iter().try_for_each(|wait| wait.check(&self.tcp_ports))?;
        Ok(self)
    }

    fn check_limits(&self) -> Result<()> {
        let sizes = [self.memory_limit_mb, self.disk_limit_mb, self.tmpfs_root_mb].into_iter();
        sizes.chain(self.tmpfs.iter().map(|it| it.size_mb)).flatten().try_for_each(check_size)?;
        let conflict = match (self.tmpfs_root_mb, self.memory_limit_mb) {
            (Some(_), _) if self.disk_limit_mb.is_some() => "a tmpfs root has no disk to limit",
            (Some(root), Some(memory)) if root > memory => {
                "the tmpfs root exceeds the memory limit"
            }
            _ if self.network_disabled && self.network.is_some() => {
                "a container with its network disabled cannot join one"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(conflict, "remove one of the two settings"))
    }

    fn normalise_addresses(&mut self) -> Result<()> {
        let mut fixed = self.fixed_ports.values().copied().collect();
        for ports in [&mut self.tcp_ports, &mut self.udp_ports, &mut self.host_access, &mut fixed] {
            if ports.contains(&0) {
                return Err(Error::invalid(
                    "0 is not a port",
                    "give the port that the server uses",
                ));
            }
            keep_first(ports, |port| *port);
        }
        if fixed.len() < self.fixed_ports.len() {
            return Err(Error::invalid("two ports have one fixed host port", "give each its own"));
        }
        keep_first(&mut self.aliases, |alias| alias.to_lowercase());
        for alias in &self.aliases {
            check_host_name(alias)?;
            if self.network.is_none() {
                let problem = format!("the alias `{alias}` belongs to no network");
                return Err(Error::invalid(problem, "add `with_network`"));
            }
        }
        Ok(())
    }

    fn normalise_paths(&mut self) -> Result<()> {
        for (path, files) in &self.copies {
            files.check().and_then(|()| files.check_target(path))?;
        }
        self.workdir = self.workdir.as_deref().map(guest_path).transpose()?;
        let targets = (self.copies.iter_mut().map(|(path, _)| path))
            .chain(self.mounts.iter_mut().map(|mount| &mut mount.guest_path))
            .chain(self.tmpfs.iter_mut().map(|tmpfs| &mut tmpfs.guest_path))
            .chain(&mut self.warm_directories);
        for path in targets {
            *path = guest_path(path)?;
            if path == "/" {
                return Err(Error::invalid("`/` cannot be replaced", "name a path below it"));
            }
        }
        keep_last(&mut self.copies, |(path, _)| path.clone());
        keep_last(&mut self.mounts, |mount| mount.guest_path.clone());
        keep_last(&mut self.tmpfs, |tmpfs| tmpfs.guest_path.clone());
        keep_last(&mut self.warm_directories, String::clone);
        for mount in &mut self.mounts {
            let path = &mount.host_path;
            let canonical = path.canonicalize().map_err(Error::io("mount", path))?;
            if canonical.to_str().is_none() {
                return Err(Error::invalid(format!("{canonical:?} is not UTF-8"), "rename it"));
            }
            mount.host_path = canonical;
        }
        self.copies.iter().try_for_each(|(path, files)| self.check_nesting(path, files))
    }

    fn check_nesting(&self, path: &str, files: &Files) -> Result<()> {
        let is_sealed = |(outer, it): &(String, Files)| !it.writable && is_within(path, outer);
        let (problem, hint) = if self.mounts.iter().any(|it| is_within(path, &it.guest_path)) {
            ("would land in a mount of this machine", "put the file there yourself")
        } else if files.writable && self.is_mounted_over(path) {
            ("would be hidden by a tmpfs", "copy it after the start, with `copy_to`")
        } else if files.writable && self.copies.iter().any(is_sealed) {
            ("is writable, within a read-only copy", "make both writable")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the copy at `{path}` {problem}"), hint))
    }

    pub(crate) fn is_mounted_over(&self, path: &str) -> bool {
        let mounts = self.mounts.iter().map(|mount| &mount.guest_path);
        mounts.chain(self.tmpfs.iter().map(|it| &it.guest_path)).any(|mount| is_within(path, mount))
    }
}

pub(super) fn check_size(megabytes: u64) -> Result<()> {
    if !(1..=MAX_MB).contains(&megabytes) {
        let problem = format!("a limit of {megabytes} MB is out of range");
        return Err(Error::invalid(problem, format!("give 1 to {MAX_MB} megabytes, not bytes")));
    }
    Ok(())
}

pub(super) fn check_host_name(name: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_label = |label: &str| (1..=63).contains(&label.len()) && label.bytes().all(allowed);
    if name.len() > 200 || !name.split('.').all(is_label) {
        let problem = format!("`{}` is not a host name", name.escape_debug());
        return Err(Error::invalid(problem, "use letters, digits, `-`, `_` and `.`"));
    }
    Ok(())
}

pub(crate) fn check_env(env: &BTreeMap<String, String>) -> Result<()> {
    for (name, value) in env {
        if name.is_empty() || name.contains(['=', '\0']) {
            // What follows `=` is a value, and may be a secret.
            let shown = name.split_inclusive('=').next().unwrap_or_default().escape_debug();
            let problem = format!("`{shown}` cannot start the name of a variable");
            return Err(Error::invalid(problem, "give the name and the value apart, without `=`"));
        }
        check_words(&format!("the value of `{name}`"), [value])?;
    }
    Ok(())
}

pub(crate) fn check_words<'a>(
    what: &str,
    words: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    if words.into_iter().any(|word| word.contains('\0')) {
        let problem = format!("{what} holds a NUL, which no process can be given");
        return Err(Error::invalid(problem, "pass binary data in a file"));
    }
    Ok(())
}

fn keep_first<T, K: Eq + Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(key(item)));
}

/// Also sorts by the key, which puts a directory before what is in it.
fn keep_last<T>(items: &mut Vec<T>, key: impl Fn(&T) -> String) {
    let by_key: BTreeMap<String, T> = items.drain(..).map(|item| (key(&item), item)).collect();
    items.extend(by_key.into_values());
}
