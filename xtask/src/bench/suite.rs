//! Whole test processes, from their start to their end.

use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::chart::{Bar, Chart};
use super::programs::cargo_test;
use super::report::{Row, Table, Target, Unit};
use super::sampling::{self, Samples, Turns};
use super::{Bench, cache_dir, programs};
use crate::shell;

const FIRST: &str = "first run";
const LATER: &str = "later run";
const NEXTEST: &str = "later run, nextest";

const PER_TEST: &str = "a container per test";
const PER_TEST_NEXTEST: &str = "a container per test, nextest";
const BY_HAND: &str = "one server shared by hand";

/// Our run, the peer's, and how many times faster ours must be on Docker and on native.
const TARGETS: [(&str, &str, f64, f64); 4] = [
    (FIRST, PER_TEST, 12.0, 15.0),
    (LATER, PER_TEST, 25.0, 50.0),
    (NEXTEST, PER_TEST_NEXTEST, 20.0, 30.0),
    (LATER, BY_HAND, 2.0, 2.0),
];

pub(super) fn against_peers(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(3);
    let mut turns = Turns::default();
    for &backend in &bench.backends {
        let suite = || cargo_test("forks_50", backend);
        let (mut first, mut later) = (suite(), suite());
        let mut nextest = programs::nextest("forks_50", backend)?;
        time(&mut suite())?;
        turns.add(on(backend, FIRST), move || forget_warm_starts().and_then(|()| time(&mut first)));
        turns.add(on(backend, LATER), move || second(|| time(&mut later)));
        turns.add(on(backend, NEXTEST), move || second(|| time_whole(&mut nextest)));
    }
    if bench.has_peers() {
        let mut per_test = cargo_test("container_per_test", "");
        let mut nextest = programs::nextest("container_per_test", "")?;
        turns.add(PER_TEST, move || time(&mut per_test));
        turns.add(PER_TEST_NEXTEST, move || time_whole(&mut nextest));
        turns.add(BY_HAND, time_shared_by_hand);
    }
    let samples = turns.take(rounds)?;
    let row = |backend, run, peer, times| Row {
        work: on(backend, run),
        unit: Unit::Milliseconds,
        ours: samples.median(&on(backend, run)),
        against: peer,
        theirs: samples.median(peer),
        target: Target::Faster(times),
    };
    let docker = TARGETS.map(|(run, peer, times, _)| row("docker", run, peer, times));
    let native = TARGETS.map(|(run, peer, _, times)| row("native", run, peer, times));
    let table = Table::new(rounds, docker.into_iter().chain(native));
    Ok(Table { chart: bench.has_peers().then(|| chart(bench, &samples)), ..table })
}

pub(super) fn scale(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(5);
    let mut turns = Turns::default();
    for &backend in &bench.backends {
        for count in [50, 500] {
            let mut suite = cargo_test(&format!("forks_{count}"), backend);
            let per_test = move || Ok(second(|| time(&mut suite))? / f64::from(count));
            turns.add(on(backend, &count.to_string()), per_test);
        }
    }
    let samples = turns.take(rounds)?;
    let row = |backend: &&str| Row {
        work: on(backend, "one test of 500"),
        unit: Unit::Milliseconds,
        ours: samples.median(&on(backend, "500")),
        against: "one test of 50",
        theirs: samples.median(&on(backend, "50")),
        target: Target::AtMost(1.0),
    };
    Ok(Table::new(rounds, bench.backends.iter().map(row)))
}

pub(super) fn overlap(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(5);
    let mut turns = Turns::default();
    for &backend in &bench.backends {
        for test in ["independent", "chained"] {
            let mut command = bench.programs.command("overlap", backend)?;
            time_whole(command.arg(test))?;
            turns.add(on(backend, test), move || time_whole(&mut command));
        }
    }
    let samples = turns.take(rounds)?;
    let row = |backend: &&str| Row {
        work: on(backend, "four independent fixtures"),
        unit: Unit::Milliseconds,
        ours: samples.median(&on(backend, "independent")),
        against: "a chain of four",
        theirs: samples.median(&on(backend, "chained")),
        target: Target::Below,
    };
    Ok(Table::new(rounds, bench.backends.iter().map(row)))
}

fn on(backend: &str, work: &str) -> String {
    format!("{work}, {backend}")
}

fn chart(bench: &Bench, samples: &Samples) -> Chart {
    let peers = [PER_TEST, BY_HAND].map(|run| ("testcontainers", run.to_owned()));
    let ours = (bench.backends.iter())
        .flat_map(|backend| [FIRST, LATER].map(|run| ("rightsize", on(backend, run))));
    let bar = |(library, run): (&str, String)| {
        let (label, is_ours) = (format!("{library}: {run}"), library == "rightsize");
        Some(Bar { label, milliseconds: samples.median(&run)?, is_ours })
    };
    Chart {
        title: "50 tests, each with a migrated Postgres database of its own",
        bars: peers.into_iter().chain(ours).filter_map(bar).collect(),
    }
}

fn time(cargo_test: &mut Command) -> Result<f64> {
    programs::elapsed(cargo_test).and_then(after_keeper)
}

fn time_whole(command: &mut Command) -> Result<f64> {
    sampling::time(command).and_then(after_keeper)
}

/// Lets a run's keeper finish, so that its work does not fall on the next run.
fn after_keeper(time: f64) -> Result<f64> {
    let deadline = Instant::now() + Duration::from_secs(30);
    let runs = cache_dir().join("runs");
    while fs::read_dir(&runs).is_ok_and(|mut records| records.next().is_some()) {
        ensure!(Instant::now() < deadline, "a run has left records in `{}`", runs.display());
        thread::sleep(Duration::from_millis(20));
    }
    Ok(time)
}

/// Another backend's first run may have emptied the cache since this suite's last turn.
fn second(mut run: impl FnMut() -> Result<f64>) -> Result<f64> {
    run().and_then(|_| run())
}

fn forget_warm_starts() -> Result<()> {
    let warm = cache_dir().join("warm");
    fs::remove_dir_all(&warm).with_context(|| format!("cannot empty `{}`", warm.display()))
}

fn time_shared_by_hand() -> Result<f64> {
    let name = format!("rightsize-bench-{}", process::id());
    let time = time(cargo_test("shared_by_hand", "").env("BENCH_CONTAINER", &name));
    let removed = shell::output(Command::new("docker").args(["rm", "--force", "--volumes", &name]));
    time.and_then(|time| removed.map(|_| time))
}
