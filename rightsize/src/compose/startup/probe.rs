//! The waits of a service.
//!
//! A health check is run as soon as it could pass, and not at its interval. That would catch what Docker
//! mostly misses: `pg_isready` succeeds on the server that sets the database up, which listens on no port.
//! So a check counts once a port of the service listens, or else once it has passed for a whole interval.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::lock;
use crate::compose::translate::{HealthCheck, Readiness};
use crate::{BoxError, Container, ContainerBuilder, Exec, Wait, scale_timeout};

/// The least time for which a service that names ports, and listens on none, must look well.
const PATIENCE: Duration = Duration::from_secs(2);

/// Between checks while no port listens. They would only slow the server's start.
const SLOW_PACE: Duration = Duration::from_millis(500);

/// A service with nothing to wait for is watched for an early exit: as long as its start has taken, within these.
const SHORTEST_WATCH: Duration = Duration::from_millis(100);
const LONGEST_WATCH: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Probe {
    created: Instant,
    seen: Arc<Mutex<Seen>>,
}

/// Of the workload's current run.
#[derive(Default)]
struct Seen {
    first_look: Option<Instant>,
    last_check: Option<Instant>,
    passing_since: Option<Instant>,
    complaint: Option<String>,
}

impl Probe {
    pub(super) fn new() -> Self {
        Self { created: Instant::now(), seen: Arc::default() }
    }

    pub(super) fn begin_again(&self) {
        *lock(&self.seen) = Seen::default();
    }

    pub(super) fn add_waits(
        &self,
        mut builder: ContainerBuilder,
        readiness: &Readiness,
    ) -> ContainerBuilder {
        if readiness.is_job {
            return builder.waiting_for(never("it to complete"));
        }
        if let Some(limit) = readiness.health_check.time_allowed {
            builder =
                builder.with_defaults(ContainerBuilder::default().with_startup_timeout(limit));
        }
        let (probe, readiness, has_own_waits) =
            (self.clone(), readiness.clone(), !builder.waits().is_empty());
        builder.with_image_adjustment(move |builder| {
            let check = &readiness.health_check;
            let test =
                if check.test.is_empty() { builder.image_healthcheck() } else { &check.test };
            let mut ports = [readiness.ports.clone(), builder.image_ports()].concat();
            if !ports.is_empty() {
                ports.extend(readiness.mentioned_ports.iter().copied());
            }
            ports.sort();
            ports.dedup();
            Ok(match command_of(test) {
                Some(command) => builder.waiting_for(probe.health(command, check, ports)),
                None if has_own_waits => builder,
                None if readiness.publishes_tcp => builder.waiting_for(Wait::for_listening_port()),
                None => builder
                    .waiting_for(Wait::for_listening_port())
                    .waiting_for(probe.first_moments(ports)),
            })
        })
    }

    fn health(&self, command: Vec<String>, check: &HealthCheck, ports: Vec<u16>) -> Wait {
        let exec = Exec::new(command).with_timeout(check.timeout);
        let state = Arc::new((self.clone(), exec, ports, check.interval.max(PATIENCE)));
        Wait::for_condition("its health check", move |container| {
            let state = Arc::clone(&state);
            async move {
                let (probe, exec, ports, patience) = &*state;
                probe.is_healthy(&container, exec, ports, *patience).await
            }
        })
    }

    async fn is_healthy(
        &self,
        container: &Container,
        check: &Exec,
        ports: &[u16],
        patience: Duration,
    ) -> Result<bool, BoxError> {
        let is_open = ports.is_empty() || any_listens(container, ports).await;
        let is_due =
            lock(&self.seen).last_check.get_or_insert_with(Instant::now).elapsed() >= SLOW_PACE;
        if is_open || is_due {
            let complaint = complaint_of(container, check).await;
            let mut seen = lock(&self.seen);
            let since = seen.passing_since.unwrap_or_else(Instant::now);
            if complaint.is_none() && (is_open || since.elapsed() >= scale_timeout(patience)) {
                *seen = Seen::default();
                return Ok(true);
            }
            seen.passing_since = complaint.is_none().then_some(since);
            (seen.last_check, seen.complaint) = (Some(Instant::now()), complaint);
        }
        let complaint = lock(&self.seen).complaint.clone();
        Err(complaint.unwrap_or_else(|| format!("none of the ports {ports:?} listens")).into())
    }

    /// For a service with no check and no published port. It need not be a server, whatever its image says.
    fn first_moments(&self, ports: Vec<u16>) -> Wait {
        let state = Arc::new((self.clone(), ports));
        Wait::for_condition("its start", move |container| {
            let state = Arc::clone(&state);
            async move {
                let (probe, ports) = &*state;
                let first_look = *lock(&probe.seen).first_look.get_or_insert_with(Instant::now);
                let watch = (first_look - probe.created).clamp(SHORTEST_WATCH, LONGEST_WATCH);
                let limit = scale_timeout(if ports.is_empty() { watch } else { PATIENCE });
                Ok(first_look.elapsed() >= limit || any_listens(&container, ports).await)
            }
        })
    }
}

/// Only the workload's exit ends it.
pub(super) fn never(description: &str) -> Wait {
    Wait::for_condition(description, async |_| Err("it is still running".into()))
}

fn command_of(test: &[String]) -> Option<Vec<String>> {
    match test.split_first()? {
        (form, words) if form == "CMD" && !words.is_empty() => Some(words.to_vec()),
        (form, words) if form == "CMD-SHELL" => {
            Some([&["/bin/sh".to_owned(), "-c".to_owned()], words].concat())
        }
        _ => None,
    }
}

async fn any_listens(container: &Container, ports: &[u16]) -> bool {
    join_all(ports.iter().map(|&port| container.listens_on(port))).await.contains(&true)
}

/// `None` if the check passes.
async fn complaint_of(container: &Container, check: &Exec) -> Option<String> {
    let output = match container.exec_with(check.clone()).await {
        Ok(output) => output,
        Err(error) => return Some(error.to_string()),
    };
    let last_line = output.stdout().lines().chain(output.stderr().lines()).last();
    let said = last_line.map(|line| format!(" and said `{line:.200}`")).unwrap_or_default();
    (output.exit_code() != 0).then(|| format!("it exited with code {}{said}", output.exit_code()))
}
