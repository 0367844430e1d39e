//! What a project pays for depending on each library, with its default features.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::report::{Row, Table, Target, Unit};
use super::sampling::{self, Turns};
use super::{Bench, directory};
use crate::shell;

pub(super) fn cold(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(3);
    let path = shell::workspace_root().join("rightsize");
    let ours = Project::depending_on("rightsize", &format!("{{ path = {path:?} }}"))?;
    let peer = bench.has_peers().then(|| Project::depending_on("testcontainers", r#""0.28""#));
    let peer = peer.transpose()?;
    let mut turns = Turns::default();
    turns.add("ours", || ours.time_cold_build());
    if let Some(peer) = &peer {
        turns.add("peer", || peer.time_cold_build());
    }
    let samples = turns.take(rounds)?;
    let time = Row {
        work: "cold `cargo build`".to_owned(),
        unit: Unit::Milliseconds,
        ours: samples.median("ours"),
        against: "testcontainers",
        theirs: samples.median("peer"),
        target: Target::AtMost(1.0),
    };
    let crates = Row {
        work: "crates in `cargo tree -e normal`".to_owned(),
        unit: Unit::Crates,
        ours: Some(ours.count_crates()?),
        against: "testcontainers",
        theirs: peer.as_ref().map(Project::count_crates).transpose()?,
        target: Target::Below,
    };
    Ok(Table::new(rounds, [time, crates]))
}

/// An empty library with one dependency, freshly resolved and already downloaded.
struct Project(PathBuf);

impl Project {
    fn depending_on(library: &str, source: &str) -> Result<Self> {
        let project = Self(directory().join("cold").join(library));
        fs::create_dir_all(project.0.join("src"))?;
        fs::write(project.0.join("src/lib.rs"), "")?;
        let manifest = format!(
            "[workspace]\n[package]\nname = \"user\"\nedition = \"2024\"\n\
             [dependencies]\n{library} = {source}\n"
        );
        fs::write(project.0.join("Cargo.toml"), manifest)?;
        shell::output(&mut project.cargo("generate-lockfile"))?;
        shell::output(&mut project.cargo("fetch"))?;
        Ok(project)
    }

    fn time_cold_build(&self) -> Result<f64> {
        shell::output(&mut self.cargo("clean"))?;
        sampling::time(&mut self.cargo("build --offline"))
    }

    fn count_crates(&self) -> Result<f64> {
        let tree = shell::output(&mut self.cargo("tree --edges normal --prefix none"))?;
        let crates: HashSet<_> =
            tree.lines().skip(1).map(|it| it.trim_end_matches(" (*)")).collect();
        Ok(crates.len() as f64)
    }

    fn cargo(&self, arguments: &str) -> Command {
        let mut command = shell::cargo();
        command.args(arguments.split(' ')).current_dir(&self.0);
        // cargo builds a path dependency incrementally, and one from a registry or git never.
        command.env("CARGO_INCREMENTAL", "0").env("CARGO_TARGET_DIR", self.0.join("target"));
        command
    }
}
