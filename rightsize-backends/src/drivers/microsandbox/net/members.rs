//! A network is a directory, with a file for each member whose workload runs.

use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::drivers::microsandbox::msb::Home;
use crate::{ContainerSpec, Port, Protocol, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct Member {
    pub(super) name: String,
    aliases: Vec<String>,
    ports: Vec<Port>,
    /// It tells one start of the workload from the next.
    pub(super) since: SystemTime,
}

impl Member {
    pub(crate) fn join(home: &Home, spec: &ContainerSpec) -> Result<()> {
        for (network, aliases) in spec.networks() {
            let (name, aliases, ports) = (spec.name.clone(), aliases.to_vec(), spec.ports.clone());
            let member = Self { name, aliases, ports, since: SystemTime::now() };
            let record = serde_json::to_vec(&member).map_err(io::Error::from)?;
            // A reader passes over half a record, which is that of a workload that has not started.
            fs::write(home.network(network)?.join(&spec.name), record)?;
        }
        Ok(())
    }

    pub(crate) fn leave(home: &Home, spec: &ContainerSpec) {
        for network in spec.networks().flat_map(|(name, _)| home.network(name)) {
            let _ = fs::remove_file(network.join(&spec.name));
        }
    }

    pub(super) fn find(home: &Home, network: &Path, name: &str) -> Option<Self> {
        let read = |file: fs::DirEntry| serde_json::from_slice(&fs::read(file.path()).ok()?).ok();
        fs::read_dir(network).ok()?.flatten().filter_map(read).find(|member: &Self| {
            member.aliases.iter().chain([&member.name]).any(|it| it.eq_ignore_ascii_case(name))
                // A supervisor that is killed leaves its record.
                && home.container(&member.name).is_ok_and(|directory| directory.exists())
        })
    }

    /// The host's port that leads to this one.
    pub(super) fn published(&self, protocol: Protocol, guest: u16) -> Option<u16> {
        Some(self.ports.iter().find(|it| (it.protocol, it.guest) == (protocol, guest))?.host)
    }
}
