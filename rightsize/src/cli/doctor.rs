//! `rightsize doctor`.

use rightsize_backends::{Backend, Driver, FailureKind};

use super::{Outcome, say};
use crate::context::context;
use crate::error::indented;
use crate::host::{self, settings};

pub(super) async fn examine() -> Outcome {
    let (mut candidates, mut chosen) = (context().candidate_drivers()?, None);
    for driver in Driver::all() {
        let name = driver.name();
        if Driver::automatic().chain(candidates.iter().copied()).all(|it| it.name() != name) {
            say!("{name}: not tried, since it is used only when `RIGHTSIZE_BACKEND` names it\n")?;
            continue;
        }
        let is_next = chosen.is_none() && candidates.iter().any(|it| it.name() == name);
        let (verdict, findings) = match driver.connect().await {
            Ok(backend) if is_next => {
                chosen = Some(name);
                ("usable, and the one that tests get", findings(&*backend))
            }
            Ok(backend) => ("usable", findings(&*backend)),
            Err(failure) if is_next && failure.kind == FailureKind::Unreachable => {
                candidates.retain(|it| it.name() == name);
                ("not usable, and tests get no other in its place", vec![failure.to_string()])
            }
            Err(failure) => ("not usable", vec![failure.to_string()]),
        };
        say!("{name}: {verdict}{}\n", indented(&findings))?;
    }
    say!("cache: {}", host::cache_dir().display())?;
    if let Some(mirror) = &settings().mirror {
        say!("mirror: {mirror}")?;
    }
    match (chosen, &settings().backend) {
        (Some(_), _) => Ok(()),
        (None, Some(named)) => Err(format!("`RIGHTSIZE_BACKEND={named}` is not usable").into()),
        (None, None) => Err("no backend that is chosen automatically is usable".into()),
    }
}

fn findings(backend: &dyn Backend) -> Vec<String> {
    let can = backend.capabilities();
    let features = [
        (can.checkpoint, "checkpoints"),
        (can.restart, "restarts"),
        (can.changes, "warm starts"),
        (can.pause, "pausing"),
        (can.host_mounts, "mounts"),
        (can.host_access, "access to the host"),
        (can.partition, "partitions"),
        (can.udp, "UDP ports"),
        (can.memory_limit, "memory limits"),
    ];
    let lacking: Vec<_> = features.iter().filter(|(has, _)| !has).map(|(_, name)| *name).collect();
    let lacking = (!lacking.is_empty()).then(|| format!("lacks {}", lacking.join(", ")));
    backend.details().into_iter().chain(lacking).collect()
}
