//! What one container costs: its life, a command in it, its port, and its share of a crowd.

use std::process::Command;

use anyhow::{Context, Result};

use super::Bench;
use super::report::{Row, Table, Target, Unit};
use super::sampling::{self, Samples, Turns};
use super::worker::Worker;

const TESTCONTAINERS: &str = "testcontainers";
const BOLLARD: &str = "bollard";

pub(super) fn cycle(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(21);
    let samples = repeat("cycle", workers(bench, &[TESTCONTAINERS, BOLLARD])?, rounds)?;
    let row =
        |backend, peer, target| compare(&samples, "start, ping, remove", backend, peer, target);
    let rows = [
        row("docker", TESTCONTAINERS, Target::AtMost(1.0)),
        row("docker", BOLLARD, Target::AtMost(1.1)),
        row("native", TESTCONTAINERS, Target::Faster(10.0)),
    ];
    Ok(Table::new(rounds, rows))
}

pub(super) fn exec(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(51);
    let mut workers = workers(bench, &[TESTCONTAINERS, BOLLARD])?;
    for (_, worker) in &mut workers {
        worker.ask::<1>("stand")?;
    }
    let samples = repeat("exec", workers, rounds)?;
    let row = |backend, peer, target| compare(&samples, "`exec` of `true`", backend, peer, target);
    let rows = [
        row("docker", BOLLARD, Target::AtMost(1.1)),
        row("native", TESTCONTAINERS, Target::Faster(10.0)),
    ];
    Ok(Table::new(rounds, rows))
}

pub(super) fn port(bench: &Bench) -> Result<Table> {
    const LOADS: [(&str, &str); 3] = [
        ("10,000 GETs, 1 client", "-t get -n 10000 -c 1"),
        ("50,000 GETs, 50 clients", "-t get -n 50000 -c 50"),
        ("2,000 SETs of 256 KiB, 4 clients", "-t set -n 2000 -c 4 -d 262144"),
    ];
    let rounds = bench.rounds(7);
    let mut workers = workers(bench, &[BOLLARD])?;
    workers.retain(|(name, _)| *name != "docker");
    let mut turns = Turns::default();
    for (name, worker) in &mut workers {
        let [port] = worker.ask("stand")?;
        for (load, options) in LOADS {
            let mut command = Command::new("redis-benchmark");
            command.args(["-q", "-p", &port.to_string()]).args(options.split(' '));
            turns.add(format!("{load} {name}"), move || sampling::time(&mut command));
        }
    }
    let samples = turns.take(rounds).context("this needs `redis-benchmark` (`redis-tools`)")?;
    let rows = LOADS.map(|(load, _)| Row {
        work: format!("{load}, native"),
        unit: Unit::Milliseconds,
        ours: samples.median(&format!("{load} native")),
        against: "Docker's port",
        theirs: samples.median(&format!("{load} {BOLLARD}")),
        target: Target::AtMost(1.0),
    });
    Ok(Table::new(rounds, rows))
}

pub(super) fn crowd(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(3);
    let mut samples = Samples::default();
    for _ in (0..rounds).filter(|_| bench.backends.contains(&"native")) {
        for count in [20, 200] {
            // A new process, whose allocator has no room left from an earlier crowd.
            let mut worker = Worker::spawn(bench.programs.command("with-rightsize", "native")?)?;
            worker.ask::<1>("cycle")?;
            let [time, memory] = worker.ask(&format!("crowd {count}"))?;
            samples.add(format!("time {count}"), time);
            samples.add(format!("memory {count}"), memory);
        }
    }
    let time = Row {
        work: "one start of 200, native".to_owned(),
        unit: Unit::Milliseconds,
        ours: samples.median("time 200"),
        against: "one start of 20",
        theirs: samples.median("time 20"),
        target: Target::AtMost(2.0),
    };
    let memory = Row {
        work: "our memory for one of 200, native".to_owned(),
        unit: Unit::Megabytes,
        ours: samples.median("memory 200"),
        against: "-",
        theirs: None,
        target: Target::Budget(5.0),
    };
    Ok(Table::new(rounds, [time, memory]))
}

/// One for each backend and each of `peers`, under that name.
fn workers(bench: &Bench, peers: &[&'static str]) -> Result<Vec<(&'static str, Worker)>> {
    let ours = bench.backends.iter().map(|&backend| (backend, "rightsize"));
    let peers = peers.iter().filter(|_| bench.has_peers()).map(|&peer| (peer, peer));
    let spawn = |(name, library)| {
        Ok((name, Worker::spawn(bench.programs.command(&format!("with-{library}"), name)?)?))
    };
    ours.chain(peers).map(spawn).collect()
}

/// Each worker first does the job once, untimed, to connect and to find its image.
fn repeat(job: &str, workers: Vec<(&str, Worker)>, rounds: usize) -> Result<Samples> {
    let mut turns = Turns::default();
    for (name, mut worker) in workers {
        worker.ask::<1>(job).context(name.to_owned())?;
        turns.add(name, move || worker.ask(job).map(|[time]| time));
    }
    turns.take(rounds)
}

fn compare(
    samples: &Samples,
    work: &str,
    backend: &str,
    peer: &'static str,
    target: Target,
) -> Row {
    Row {
        work: format!("{work}, {backend}"),
        unit: Unit::Milliseconds,
        ours: samples.median(backend),
        against: peer,
        theirs: samples.median(peer),
        target,
    }
}
