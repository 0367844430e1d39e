//! Settings are checked and normalised once, before any work.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::mem;

use rightsize_backends::ExtraNetwork;

use super::{
    FixedAddress, Limits, Networking, Ports, SeedKey, Spec, Workload, engine_options, guest_path,
};
use crate::{Error, Result};

/// A pebibyte. More would overflow a count of bytes on its way to the kernel.
const MAX_MB: u64 = 1 << 30;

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
        for fixed in [&self.fixed, &self.fixed_udp] {
            let mut host_ports = fixed.values().copied().collect();
            normalise_ports(&mut host_ports)?;
            if host_ports.len() < fixed.len() {
                return Err(Error::invalid(
                    "two ports have one fixed host port",
                    "give each its own",
                ));
            }
        }
        Ok(())
    }
}

impl Networking {
    /// Lists each network once, and makes an extra one the first if there is no other.
    fn gather_networks(&mut self) {
        for ExtraNetwork { name, aliases, .. } in mem::take(&mut self.extra_networks) {
            if *self.network.get_or_insert_with(|| name.clone()) == name {
                self.aliases.extend(aliases);
            } else if let Some(known) = self.extra_networks.iter_mut().find(|it| it.name == name) {
                known.aliases.extend(aliases);
            } else {
                self.extra_networks.push(ExtraNetwork::new(name, aliases));
            }
        }
    }

    fn normalise(&mut self) -> Result<()> {
        self.gather_networks();
        for ExtraNetwork { aliases, .. } in &mut self.extra_networks {
            keep_first(aliases, |alias| alias.to_lowercase());
            aliases.iter().try_for_each(|alias| check_host_name(alias))?;
        }
        for FixedAddress { subnet, address, .. } in &self.addresses {
            if !subnet.is_some_and(|subnet| subnet.members().contains(address)) {
                let problem =
                    format!("{address} is not an address that a member of its network can have");
                let hint = "make the network with `Network::in_subnet`, and give neither its first two addresses nor its last";
                return Err(Error::invalid(problem, hint));
            }
        }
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

pub(super) fn conflict(problem: &str) -> Error {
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
pub(super) fn normalise_target(path: &mut String) -> Result<()> {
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
pub(super) fn keep_last<T>(items: &mut Vec<T>, key: impl Fn(&T) -> String) {
    let by_key: BTreeMap<String, T> = items.drain(..).map(|item| (key(&item), item)).collect();
    items.extend(by_key.into_values());
}
