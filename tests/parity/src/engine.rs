//! The Docker engine, as its own command shows it, and the removal of what a run has made there.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rightsize_backends::Driver;
use serde_json::Value;

use crate::guest::block_on;
use crate::run::{self, LABEL, Run};

/// In an order in which they can be removed, each with the flags to list and to remove it.
const KINDS: [(&str, &[&str], &[&str]); 4] = [
    ("container", &["--all"], &["--force", "--volumes"]),
    ("network", &[], &[]),
    ("volume", &[], &[]),
    ("image", &["--all"], &["--force"]),
];

#[derive(Clone)]
pub(crate) struct Engine {
    pub(crate) socket: PathBuf,
}

impl Engine {
    pub(crate) fn find() -> Result<Self> {
        let driver = Driver::all().find(|it| it.name() == "docker").expect("its feature is on");
        let endpoint = block_on(driver.connect())?.endpoint().unwrap_or_default();
        let socket =
            endpoint.strip_prefix("unix://").context("the engine is not on a local socket")?;
        let engine = Self { socket: socket.into() };
        run::output(engine.docker().arg("version")).map(|_| engine)
    }

    pub(crate) fn docker(&self) -> Command {
        let mut docker = Command::new("docker");
        docker.env_remove("DOCKER_CONTEXT").arg(format!("--host=unix://{}", self.socket.display()));
        // A second Ctrl-C must not cut a teardown short.
        docker.process_group(0);
        docker
    }

    pub(crate) fn inspect(&self, kind: &str, name: &str) -> Result<Value> {
        let text = run::output(self.docker().args([kind, "inspect", "--", name]))?;
        Ok(serde_json::from_str::<Value>(&text)?[0].take())
    }

    /// The ids of the run's things of one kind. Each is checked, since a filter may be ignored.
    pub(crate) fn owned(&self, kind: &str, run: &Run) -> Result<Vec<String>> {
        let flags = KINDS.iter().filter(|it| it.0 == kind).flat_map(|it| it.1);
        let filter = format!("--filter=label={LABEL}={}", run.id);
        let listed = run::output(self.docker().args([kind, "ls", "--quiet", &filter]).args(flags))?;
        // One that cannot be inspected has just gone.
        let is_owned = |id: &&str| self.inspect(kind, id).is_ok_and(|it| belongs_to(&it, &run.id));
        Ok(listed.lines().filter(is_owned).map(str::to_owned).collect())
    }

    /// Removes all that the run has made, whichever library has leaked it.
    pub(crate) fn tear_down(&self, run: &Run) -> Result<()> {
        let mut left = Vec::new();
        for (kind, _, flags) in KINDS {
            let owned = self.owned(kind, run)?;
            for id in &owned {
                let removal = run::output(self.docker().args([kind, "rm"]).args(flags).arg(id));
                let outcome = removal.map_or_else(|error| error.to_string(), |_| "removed".into());
                // A full disk must not stop the teardown.
                let _ = run.log.line(format_args!("teardown of {kind} {id}: {outcome}"));
            }
            // A library may be removing it too, so what counts is whether it is still there.
            if !owned.is_empty() {
                left.extend(self.owned(kind, run)?.iter().map(|id| format!("{kind} {id}")));
            }
        }
        ensure!(left.is_empty(), "cannot remove {}\nhint: `run.log` says why", left.join(", "));
        Ok(())
    }
}

fn belongs_to(inspected: &Value, run: &str) -> bool {
    [&inspected["Labels"], &inspected["Config"]["Labels"]].iter().any(|labels| labels[LABEL] == run)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_runs_own_label_makes_a_thing_ours() {
        assert!(belongs_to(&json!({ "Labels": { LABEL: "a" } }), "a"));
        assert!(belongs_to(&json!({ "Config": { "Labels": { LABEL: "a" } } }), "a"));
        assert!(!belongs_to(&json!({ "Labels": { LABEL: "ab", "other": "a" } }), "a"));
        assert!(!belongs_to(&json!({ "Name": "a", "Config": { "Labels": null } }), "a"));
    }
}
