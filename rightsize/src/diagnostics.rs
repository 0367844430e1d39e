//! The report on this process's running containers.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use rightsize_backends::Protocol;

use crate::container::{Instance, TAIL_LINES};
use crate::engine::lock;
use crate::error::indented;

static RUNNING: Mutex<Vec<Arc<Instance>>> = Mutex::new(Vec::new());

pub(crate) fn list(instance: &Arc<Instance>) {
    lock(&RUNNING).push(Arc::clone(instance));
}

pub(crate) fn unlist(instance: &Instance) {
    lock(&RUNNING).retain(|listed| !std::ptr::eq(&**listed, instance));
}

/// Describes each container that this process has started and not yet stopped, with its ports and
/// last output. The format is the same in every rightsize library.
pub async fn diagnostics() -> String {
    let running = lock(&RUNNING).clone();
    if running.is_empty() {
        return "== rightsize diagnostics: no running containers ==".to_owned();
    }
    let sections = join_all(running.iter().map(section)).await.concat();
    format!("== rightsize diagnostics: {} running container(s) =={sections}", running.len())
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
    let (name, image, host) = (&instance.spec.name, &instance.image, instance.backend().host());
    format!("\n-- {name} ({image}) --\nstate: running   host: {host}   ports: {ports}\n{logs}")
}
