//! What the size of its data adds to a warm start.

use std::process::Command;

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::Samples;
use super::worker::Worker;
use crate::backends::NATIVE;
use crate::shell;

pub(super) fn start(bench: &Bench) -> Result<Table> {
    let (rounds, mut rows) = (bench.rounds(11), Vec::new());
    for backend in bench.docker_and_native() {
        let mut worker = Worker::spawn(bench.programs.command("warm_start", backend)?)?;
        let (mut ballasts, mut samples) = (["200", "0"], Samples::default());
        // Once untimed, to make the state.
        for megabytes in ballasts {
            worker.ask::<1>(megabytes)?;
        }
        shell::output(&mut Command::new("sync"))?;
        for _ in 0..rounds {
            for megabytes in ballasts {
                let [time] = worker.ask(megabytes)?;
                samples.add(megabytes, time);
            }
            ballasts.reverse();
        }
        rows.push(Row {
            work: format!("a warm start of 200 MB, {backend}"),
            unit: Unit::Milliseconds,
            ours: samples.median("200"),
            against: "an empty server",
            theirs: samples.median("0"),
            target: if backend == NATIVE { Target::AtMost(1.5) } else { Target::Unset },
        });
    }
    Ok(Table::new(rounds, rows))
}
