//! `rightsize ps`.

use std::collections::BTreeMap;

use rightsize_backends::{Port, Protocol, State};
use serde::Serialize;

use super::arguments::Format;
use super::listing::{self, Row};
use super::records::{self, Owner, Recorded};
use super::{Outcome, backends};
use crate::container::Nameplate;
use crate::context::Connection;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    backend: String,
    state: &'static str,
    exit_code: Option<i32>,
    owner: &'static str,
    pid: Option<u32>,
    fixture: Option<String>,
    ports: Vec<ListedPort>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedPort {
    host: String,
    host_port: u16,
    port: u16,
    protocol: &'static str,
}

pub(super) async fn list(format: Format) -> Outcome {
    let (mut connections, mut rows) = (BTreeMap::new(), Vec::new());
    for container in records::containers() {
        if !connections.contains_key(&container.backend) {
            let connection = backends::connect(&container.backend).await;
            let connection = connection.inspect_err(|error| eprintln!("warning: {error}")).ok();
            connections.insert(container.backend.clone(), connection);
        }
        let connection = connections[&container.backend].as_ref();
        rows.extend(look_up(container, connection).await?);
    }
    Ok(listing::print(&rows, format)?)
}

/// `None` for a container that is on record but does not exist.
async fn look_up(container: Recorded, connection: Option<&Connection>) -> Outcome<Option<Listed>> {
    let (state, exit_code) = match connection.filter(|connection| container.is_on(connection)) {
        None => ("unknown", None),
        Some(connection) => match connection.backend.state(&container.name).await? {
            None => return Ok(None),
            Some(State::Created) => ("created", None),
            Some(State::Running) => ("running", None),
            Some(State::Paused) => ("paused", None),
            Some(State::Exited(exit)) => ("exited", Some(exit.code)),
        },
    };
    let (owner, pid) = match container.owner {
        Owner::Run { pid } => ("run", Some(pid)),
        Owner::Ended { pid } => ("ended", Some(pid)),
        Owner::Reuse => ("reuse", None),
    };
    let Nameplate { fixture, host, ports } = container.nameplate();
    let listed = |Port { protocol, guest, host: host_port }| {
        let protocol = if protocol == Protocol::Udp { "udp" } else { "tcp" };
        ListedPort { host: host.clone(), host_port, port: guest, protocol }
    };
    let ports = ports.into_iter().map(listed).collect();
    let Recorded { name, backend, .. } = container;
    Ok(Some(Listed { name, backend, state, exit_code, owner, pid, fixture, ports }))
}

impl Row<6> for Listed {
    const HEADINGS: [&str; 6] = ["NAME", "BACKEND", "STATE", "OWNER", "FIXTURE", "PORTS"];

    fn cells(&self) -> [String; 6] {
        let code = self.exit_code.map(|code| format!(" ({code})")).unwrap_or_default();
        let pid = self.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        [
            self.name.clone(),
            self.backend.clone(),
            format!("{}{code}", self.state),
            format!("{}{pid}", self.owner),
            self.fixture.clone().unwrap_or_default(),
            self.ports.iter().map(ListedPort::cell).collect::<Vec<_>>().join(", "),
        ]
    }
}

impl ListedPort {
    fn cell(&self) -> String {
        let Self { host, host_port, port, protocol } = self;
        format!("{host}:{host_port}->{port}/{protocol}")
    }
}
