//! What a pod costs, beside `kubectl` and in a crowd.

use std::cell::RefCell;

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::Turns;
use super::worker::Worker;
use crate::workspace::PACKAGES;
use crate::{cluster, shell};

pub(super) fn pods(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(15);
    if !bench.has_cluster {
        return Ok(Table::new(rounds, []));
    }
    let arguments = ["test", "--test=pods"].into_iter().chain(PACKAGES);
    shell::run(shell::cargo().args(arguments.clone()).arg("--no-run"))?;
    let mut worker = cluster::cargo()?;
    worker.args(arguments);
    let worker = RefCell::new(Worker::spawn(worker)?);
    let mut turns = Turns::default();
    for contender in ["rightsize"].into_iter().chain(bench.has_peers().then_some("kubectl")) {
        let worker = &worker;
        let measure = move || worker.borrow_mut().ask(contender).map(|[time]| time);
        // Once untimed, to connect.
        measure()?;
        turns.add(contender, measure);
    }
    let samples = turns.take(rounds)?;
    let [_, calls_alone] = worker.borrow_mut().ask("crowd 1")?;
    let [time, calls] = worker.borrow_mut().ask("crowd 40")?;
    let row = |work: &str, unit, ours, against, theirs, target| Row {
        work: work.to_owned(),
        unit,
        ours,
        against,
        theirs,
        target,
    };
    let [ours, kubectl] = ["rightsize", "kubectl"].map(|contender| samples.median(contender));
    let (ms, near) = (Unit::Milliseconds, Target::AtMost(1.2));
    let rows = [
        row("a pod is ready", ms, ours, "`kubectl run`, `wait`", kubectl, near),
        row("time for each of 40 at once", ms, Some(time), "one alone", ours, Target::Below),
        row(
            "API calls for each of 40",
            Unit::Calls,
            Some(calls),
            "one alone",
            Some(calls_alone),
            near,
        ),
    ];
    Ok(Table::new(rounds, rows))
}
