//! A suite with a small schema, beside the ways to run it with testcontainers.

use std::fs;
use std::process::{self, Command};

use anyhow::{Context, Result};

use super::programs::cargo_test;
use super::report::{Row, Table, Target, Unit};
use super::runner::{time, time_whole};
use super::sampling::Turns;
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
    Ok(Table::new(rounds, docker.into_iter().chain(native)))
}

fn on(backend: &str, work: &str) -> String {
    format!("{work}, {backend}")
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
