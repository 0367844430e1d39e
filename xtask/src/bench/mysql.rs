//! MySQL's forks on the wide schema, beside a dump that is loaded for each test.

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::Turns;
use crate::backends::DOCKER;
use crate::images;

pub(super) fn against_dumps(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(1);
    // The native backend takes the image from there.
    images::provide(bench.workspace, DOCKER, &images::SERVICES, bench.source)?;
    let mut turns = Turns::default();
    for (backend, runner) in bench.backends_and_runners() {
        let peer = bench.has_peers().then_some("mysql_dumps");
        for binary in ["mysql_forks"].into_iter().chain(peer) {
            let run = runner.later_run(binary, backend, &[])?;
            turns.add(format!("{binary}, {runner}, {backend}"), run);
        }
    }
    let samples = turns.take(rounds)?;
    let row = |(backend, runner)| Row {
        work: format!("50 tests, {runner}, {backend}"),
        unit: Unit::Milliseconds,
        ours: samples.median(&format!("mysql_forks, {runner}, {backend}")),
        against: "a dump for each test",
        theirs: samples.median(&format!("mysql_dumps, {runner}, {backend}")),
        target: Target::Faster(5.0),
    };
    Ok(Table::new(rounds, bench.backends_and_runners().map(row)))
}
