//! What `execute_path` costs, beside a client's own round trip.

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::Samples;
use super::worker::Worker;

pub(super) fn execute_path(bench: &Bench) -> Result<Table> {
    let (rounds, mut rows) = (bench.rounds(21), Vec::new());
    for backend in &bench.backends {
        let mut worker = Worker::spawn(bench.programs.command("statements", backend)?)?;
        let (mut first_calls, mut later_calls) = (Samples::default(), Samples::default());
        let mut contenders = ["rightsize", "client"];
        for _ in 0..rounds {
            for contender in contenders {
                let [first, later] = worker.ask(contender)?;
                first_calls.add(contender, first);
                later_calls.add(contender, later);
            }
            contenders.reverse();
        }
        for (call, against, samples) in
            [("first", "a login and a query", first_calls), ("later", "a query", later_calls)]
        {
            rows.push(Row {
                work: format!("a fork's {call} `execute_path`, {backend}"),
                unit: Unit::Milliseconds,
                ours: samples.median("rightsize"),
                against,
                theirs: samples.median("client"),
                target: Target::AtMost(2.0),
            });
        }
    }
    Ok(Table::new(rounds, rows))
}
