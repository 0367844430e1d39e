//! Whether the fixtures of one test start at the same time.

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::runner::time_whole;
use super::sampling::Turns;

pub(super) fn four_fixtures(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(5);
    let mut turns = Turns::default();
    for &backend in &bench.backends {
        for test in ["independent", "chained"] {
            let mut command = bench.programs.command("overlap", backend)?;
            time_whole(command.arg(test))?;
            turns.add(format!("{test}, {backend}"), move || time_whole(&mut command));
        }
    }
    let samples = turns.take(rounds)?;
    let row = |backend: &&str| Row {
        work: format!("four independent fixtures, {backend}"),
        unit: Unit::Milliseconds,
        ours: samples.median(&format!("independent, {backend}")),
        against: "a chain of four",
        theirs: samples.median(&format!("chained, {backend}")),
        target: Target::Below,
    };
    Ok(Table::new(rounds, bench.backends.iter().map(row)))
}
