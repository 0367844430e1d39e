//! Settings are checked and normalised once, before any work.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;

use rightsize_backends::EngineOption;

use super::{
    FileCopy, Limits, Networking, Ports, SeedKey, Spec, Storage, Workload, engine_options,
    guest_path, is_in_the_kernel, is_within,
};
use crate::{Error, Result};

/// A pebibyte. More would overflow a count of bytes on its way to the kernel.
const MAX_MB: u64 = 1 << 30;

const MADE_AT_START: [&str; 3] = ["/etc/hostname", "/etc/hosts", "/etc/resolv.conf"];

impl Spec {
    pub(crate) fn validated(mut self) -> Result<Self> {
        self.image.get()?.check()?;
        self.workload.normalise()?;
        self.limits.check()?;
        self.engine_options.iter().try_for_each(engine_options::check)?;
        self.ports.normalise()?;
        self.networking.normalise()?;
        self.storage.normalise()?;
        self.engine_options.iter().try_for_each(|option| self.storage.check_volume(option))?;
        self.caching.warm_directories.iter_mut().try_for_each(normalise_target)?;
        keep_last(&mut self.caching.warm_directories, String::clone);
        self.caching.seed_keys.iter().try_for_each(SeedKey::check)?;
        Ok(self)
    }
}

impl Workload {
    fn normalise(&mut self) -> Result<()> {
        check_env(&self.env)?;
        let words = self.entrypoint.iter().chain(&self.command).flatten();
        check_words("the command", words.chain(&self.user))?;
        self.workdir = self.workdir.as_deref().map(guest_path).transpose()?;
        Ok(())
    }
}

impl Limits {
    fn check(&self) -> Result<()> {
        let sizes = [self.memory_mb, self.disk_mb, self.tmpfs_root_mb];
        sizes.into_iter().flatten().try_for_each(check_size)?;
        let Some(root_mb) = self.tmpfs_root_mb else { return Ok(()) };
        if self.disk_mb.is_some() {
            return Err(conflict("a tmpfs root has no disk to limit"));
        }
        if self.memory_mb.is_some_and(|memory_mb| root_mb > memory_mb) {
            return Err(conflict("the tmpfs root exceeds the memory limit"));
        }
        Ok(())
    }
}

impl Ports {
    fn normalise(&mut self) -> Result<()> {
        normalise_ports(&mut self.tcp)?;
        normalise_ports(&mut self.udp)?;
        let mut host_ports = self.fixed.values().copied().collect();
        normalise_ports(&mut host_ports)?;
        if host_ports.len() < self.fixed.len() {
            return Err(Error::invalid("two ports have one fixed host port", "give each its own"));
        }
        Ok(())
    }
}

impl Networking {
    fn normalise(&mut self) -> Result<()> {
        if self.is_disabled && self.network.is_some() {
            return Err(conflict("a container with its network disabled cannot join one"));
        }
        normalise_ports(&mut self.host_access)?;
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
}

impl Storage {
    fn normalise(&mut self) -> Result<()> {
        for FileCopy { guest_path, files } in &mut self.copies {
            files.check(guest_path)?;
            normalise_target(guest_path)?;
        }
        for tmpfs in &mut self.tmpfs {
            tmpfs.size_mb.map(check_size).transpose()?;
            normalise_target(&mut tmpfs.guest_path)?;
        }
        self.mounts.iter_mut().try_for_each(|mount| normalise_target(&mut mount.guest_path))?;
        keep_last(&mut self.copies, |copy| copy.guest_path.clone());
        keep_last(&mut self.mounts, |mount| mount.guest_path.clone());
        keep_last(&mut self.tmpfs, |tmpfs| tmpfs.guest_path.clone());
        for mount in &mut self.mounts {
            let path = &mount.host_path;
            let canonical = path.canonicalize().map_err(Error::io("mount", path))?;
            if canonical.to_str().is_none() {
                return Err(Error::invalid(format!("{canonical:?} is not UTF-8"), "rename it"));
            }
            mount.host_path = canonical;
        }
        self.copies.iter().try_for_each(|copy| self.check_nesting(copy))
    }

    fn check_volume(&self, option: &EngineOption) -> Result<()> {
        let EngineOption::Volume(_, path) = option else { return Ok(()) };
        let path = guest_path(path)?;
        let mounts = self.mounts.iter().map(|it| &it.guest_path);
        let copies = self.copies.iter().filter(|it| !it.files.writable).map(|it| &it.guest_path);
        if mounts
            .chain(copies)
            .chain(self.tmpfs.iter().map(|it| &it.guest_path))
            .any(|it| *it == path)
        {
            return Err(conflict(&format!(
                "`{path}` has a volume, and also a mount, copy or tmpfs"
            )));
        }
        Ok(())
    }

    fn check_nesting(&self, FileCopy { guest_path: path, files }: &FileCopy) -> Result<()> {
        let is_read_only_around =
            |outer: &FileCopy| !outer.files.writable && is_within(path, &outer.guest_path);
        let (problem, hint) = if self.mounts.iter().any(|it| is_within(path, &it.guest_path)) {
            ("would land in a mount of this machine", "put the file there yourself")
        } else if files.writable && self.is_mounted_over(path) {
            ("would be hidden by a tmpfs", "copy it after the start, with `copy_to`")
        } else if files.writable && (is_in_the_kernel(path) || MADE_AT_START.contains(&&**path)) {
            ("would be replaced when the container starts", "write it after the start, with `exec`")
        } else if files.writable && self.copies.iter().any(is_read_only_around) {
            ("is writable, within a read-only copy", "make both writable")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the copy at `{path}` {problem}"), hint))
    }
}

fn conflict(problem: &str) -> Error {
    Error::invalid(problem, "remove one of the two settings")
}

fn normalise_ports(ports: &mut Vec<u16>) -> Result<()> {
    if ports.contains(&0) {
        return Err(Error::invalid("0 is not a port", "give the port that the server uses"));
    }
    keep_first(ports, |port| *port);
    Ok(())
}

/// For a path at which something is put in place of the image's files.
fn normalise_target(path: &mut String) -> Result<()> {
    *path = guest_path(path)?;
    if path == "/" {
        return Err(Error::invalid("`/` cannot be replaced", "name a path below it"));
    }
    Ok(())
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
