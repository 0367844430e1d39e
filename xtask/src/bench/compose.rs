//! A stack of three services, up and down.

use std::process::{self, Command};

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::{Turns, time};
use crate::backends::NATIVE;
use crate::shell;

/// Docker Compose learns that a service is healthy only at its check's interval.
const INTERVALS: [&str; 2] = ["1s", "5s"];

pub(super) fn up_and_down(bench: &Bench) -> Result<Table> {
    let (rounds, mut turns) = (bench.rounds(7), Turns::default());
    let file = shell::workspace_root().join("tests/bench/ours/compose.yaml");
    let find_peer = || shell::output(&mut Command::new(shell::environment("docker-compose-path")));
    let peer = bench.has_peers().then(find_peer).transpose()?;
    for interval in INTERVALS {
        for backend in bench.docker_and_native() {
            let mut ours = bench.programs.command("stack", backend)?;
            // Once untimed, for the images.
            time(ours.arg(&file).env("INTERVAL", interval))?;
            turns.add(format!("{backend} {interval}"), move || time(&mut ours));
        }
        let Some(peer) = &peer else { continue };
        let [mut up, mut down] = ["up --wait", "down -t 0 --volumes"].map(|action| {
            let mut command = Command::new(peer.trim());
            command.env("COMPOSE_PROJECT_NAME", format!("rightsize-bench-{}", process::id()));
            command.env("INTERVAL", interval).arg("-f").arg(&file).args(action.split(' '));
            command
        });
        turns.add(interval, move || {
            let (up, down) = (time(&mut up), time(&mut down));
            Ok(up? + down?)
        });
    }
    let samples = turns.take(rounds)?;
    let row = |(interval, backend)| Row {
        work: format!("checks every {interval}, {backend}"),
        unit: Unit::Milliseconds,
        ours: samples.median(&format!("{backend} {interval}")),
        against: "Docker Compose",
        theirs: samples.median(interval),
        target: Target::Faster(if backend == NATIVE { 8.0 } else { 1.5 }),
    };
    let cases = INTERVALS
        .into_iter()
        .flat_map(|it| bench.docker_and_native().map(move |backend| (it, backend)));
    Ok(Table::new(rounds, cases.map(row)))
}
