//! What a link costs, and how closely it keeps to its latency and its bandwidth.

use anyhow::Result;

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::Samples;
use super::worker::Worker;

const LATENCIES_MS: [f64; 3] = [5.0, 40.0, 200.0];
const BANDWIDTHS: [(&str, u64); 3] =
    [("10 kB", 10_000), ("1 MB", 1_000_000), ("100 MB", 100_000_000)];

pub(super) fn faults(bench: &Bench) -> Result<Table> {
    let (rounds, mut rows) = (bench.rounds(11), Vec::new());
    let mut workers = Vec::new();
    for backend in bench.docker_and_native() {
        let mut worker = Worker::spawn(bench.programs.command("link", backend)?)?;
        for (work, job, target) in [
            ("10,000 round trips", "trips", Target::AtMost(1.5)),
            ("1,000 connections at once", "crowd", Target::Unset),
        ] {
            let [link, port] =
                medians(&mut worker, rounds, ["link", "port"].map(|way| format!("{job} {way}")))?;
            rows.push(row(format!("{work}, {backend}"), link, "the published port", port, target));
        }
        workers.push(worker);
    }
    // No backend has a part in these.
    if let Some(worker) = workers.last_mut() {
        for latency in LATENCIES_MS {
            let [added] = medians(worker, rounds, [format!("latency {latency}")])?;
            let target = Target::Within(f64::max(5.0, 100.0 * 2.0 / latency));
            let work = "latency added to a round trip".to_owned();
            rows.push(row(work, added, "what was set", Some(latency), target));
        }
        for (size, bytes) in BANDWIDTHS {
            let [time] = medians(worker, rounds, [format!("bandwidth {bytes}")])?;
            let work = format!("a reply of {size}, at {size} a second");
            rows.push(row(work, time, "what was set", Some(1e3), Target::Within(10.0)));
        }
    }
    Ok(Table::new(rounds, rows))
}

/// The jobs take turns.
fn medians<const N: usize>(
    worker: &mut Worker,
    rounds: usize,
    jobs: [String; N],
) -> Result<[Option<f64>; N]> {
    let mut samples = Samples::default();
    for job in jobs.iter().cycle().take(N * rounds) {
        let [time] = worker.ask(job)?;
        samples.add(job, time);
    }
    Ok(jobs.map(|job| samples.median(&job)))
}

fn row(
    work: String,
    ours: Option<f64>,
    against: &'static str,
    theirs: Option<f64>,
    target: Target,
) -> Row {
    Row { work, unit: Unit::Milliseconds, ours, against, theirs, target }
}
