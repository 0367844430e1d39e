//! The report on this process's running containers.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use rightsize_backends::Protocol;

use super::Instance;
use super::logs::TAIL_LINES;
use crate::error::indented;
use crate::host::lock;

/// This layer's state: the containers that are ready and have not been stopped.
pub(super) struct Running(Mutex<Vec<Arc<Instance>>>);

pub(super) static RUNNING: Running = Running::new();

impl Running {
    const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub(super) fn add(&self, instance: &Arc<Instance>) {
        lock(&self.0).push(Arc::clone(instance));
    }

    pub(super) fn remove(&self, instance: &Arc<Instance>) {
        lock(&self.0).retain(|listed| !Arc::ptr_eq(listed, instance));
    }

    async fn report(&self) -> String {
        let running = lock(&self.0).clone();
        if running.is_empty() {
            return "== rightsize diagnostics: no running containers ==".to_owned();
        }
        let sections = join_all(running.iter().map(section)).await.concat();
        format!("== rightsize diagnostics: {} running container(s) =={sections}", running.len())
    }
}

/// Describes each container that this process has started and not yet stopped, with its ports and
/// last output. The format is the same in every rightsize library.
pub async fn diagnostics() -> String {
    RUNNING.report().await
}

async fn section(instance: &Arc<Instance>) -> String {
    let ports: Vec<String> = (instance.spec.ports.iter())
        .map(|port| {
            let suffix = if port.protocol == Protocol::Udp { "/udp" } else { "" };
            format!("{}{suffix}->{}", port.guest, port.host)
        })
        .collect();
    let ports = if ports.is_empty() { "none".to_owned() } else { ports.join(", ") };
    let logs = match instance.tail().await {
        Ok(lines) => format!("last {TAIL_LINES} log lines:{}", indented(&lines)),
        Err(failure) => format!("logs: unavailable ({})", failure.message),
    };
    let (name, image, host) =
        (&instance.spec.name, &instance.presentation.image, instance.backend().host());
    format!("\n-- {name} ({image}) --\nstate: running   host: {host}   ports: {ports}\n{logs}")
}
