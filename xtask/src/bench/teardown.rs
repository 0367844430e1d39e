//! Tests with a container each, whose removal is a large part of their time.

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::runner::RUNNERS;
use super::sampling::Turns;
use crate::backends::DOCKER;

pub(super) fn container_per_test(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(3);
    if !bench.backends.contains(&DOCKER) {
        return Ok(Table::new(rounds, []));
    }
    let mut turns = Turns::default();
    for runner in RUNNERS {
        turns.add(format!("ours, {runner}"), runner.later_run("redis_fixtures", DOCKER, &[])?);
        if bench.has_peers() {
            turns.add(format!("peer, {runner}"), runner.later_run("redis_containers", "", &[])?);
        }
    }
    let samples = turns.take(rounds)?;
    let row = |runner| Row {
        work: format!("50 tests, {runner}, {DOCKER}"),
        unit: Unit::Milliseconds,
        ours: samples.median(&format!("ours, {runner}")),
        against: "testcontainers",
        theirs: samples.median(&format!("peer, {runner}")),
        target: Target::Faster(1.25),
    };
    Ok(Table::new(rounds, RUNNERS.map(row)))
}
