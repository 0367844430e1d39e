//! What may be why a wait has failed. A hint is given only where there is a sign of it.

use std::time::Duration;

use rightsize_backends::{ContainerSpec, ReadOnlyCopy};
use tokio::time::timeout;

use crate::container::Instance;
use crate::host::scale_timeout;
use crate::spec::is_within;

/// An error must not hang with the backend.
const ASKING_LIMIT: Duration = Duration::from_secs(10);

/// What a write to a read-only copy gives, and a rename over one.
const REFUSALS: [&str; 2] = ["read-only file system", "resource busy"];

/// `logs` are the container's last lines.
pub(super) async fn of(instance: &Instance, logs: &[String]) -> Vec<String> {
    let (backend, spec) = (instance.backend(), &instance.spec);
    let recorded = timeout(scale_timeout(ASKING_LIMIT), backend.post_mortem(&spec.name)).await;
    let hints = [about_copies(spec, logs), backend.readiness_hint(spec), recorded.ok().flatten()];
    hints.into_iter().flatten().collect()
}

fn about_copies(spec: &ContainerSpec, logs: &[String]) -> Option<String> {
    let is_refusal = |line: &&String| REFUSALS.iter().any(|it| line.to_lowercase().contains(it));
    let is_about = |line: &str, ReadOnlyCopy { guest_path, .. }: &ReadOnlyCopy| {
        let name = guest_path.rsplit('/').next().unwrap_or_default();
        let mut paths = line.split(|it: char| it.is_whitespace() || "'\"`:,()‘’".contains(it));
        paths.any(|path| is_within(path, guest_path) || path.split('/').any(|part| part == name))
    };
    let mut refusals = logs.iter().filter(is_refusal);
    let copy = refusals.find_map(|line| spec.copies.iter().find(|copy| is_about(line, copy)))?;
    Some(format!(
        "the copy at `{}` is read-only; if the container must change it or its owner, give \
         `with_copy` a `Files::writable`",
        copy.guest_path
    ))
}
