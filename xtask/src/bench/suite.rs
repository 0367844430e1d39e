//! The main suite: Postgres with the wide schema, and a database for each test.

use anyhow::Result;

use super::Bench;
use super::chart::{Bar, Chart};
use super::report::{Row, Table, Target, Unit};
use super::runner::{BALLAST, RUNNERS, Runner};
use super::sampling::{Samples, Turns};
use super::server::Server;

const BY_HAND: &str = "a template by hand";
const SQLX: &str = "`#[sqlx::test]`";

/// Ballasts, in megabytes.
const NONE: &str = "0";
const SOME: &str = "100";
const MUCH: &str = "1000";

/// The peer, its test binary, the ballast, and how many times faster ours must be.
const TARGETS: [(&str, &str, &str, f64); 3] = [
    (SQLX, "sqlx_test", NONE, 9.0),
    (BY_HAND, "template_by_hand", NONE, 3.0),
    (BY_HAND, "template_by_hand", SOME, 5.0),
];

pub(super) fn against_peers(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(3);
    let server = bench.has_peers().then(|| Server::start(bench, &[NONE, SOME])).transpose()?;
    let mut turns = Turns::default();
    for runner in RUNNERS {
        for backend in bench.docker_and_native() {
            for ballast in [NONE, SOME] {
                let run = runner.later_run("wide_200", backend, &[(BALLAST, ballast)])?;
                turns.add(name(backend, runner, ballast), run);
            }
        }
        let Some(server) = &server else { continue };
        for (peer, binary, ballast, _) in TARGETS {
            let variables = [(BALLAST, ballast), ("DATABASE_URL", server.url())];
            turns.add(name(peer, runner, ballast), runner.later_run(binary, "", &variables)?);
        }
    }
    let samples = turns.take(rounds)?;
    let rows = bench.backends_and_runners().flat_map(|(backend, runner)| {
        TARGETS.map(|(peer, _, ballast, times)| Row {
            work: name(backend, runner, ballast),
            unit: Unit::Milliseconds,
            ours: samples.median(&name(backend, runner, ballast)),
            against: peer,
            theirs: samples.median(&name(peer, runner, ballast)),
            target: Target::Faster(times),
        })
    });
    let chart = bench.has_peers().then(|| chart(bench, &samples));
    Ok(Table { chart, ..Table::new(rounds, rows) })
}

pub(super) fn size(bench: &Bench) -> Result<Table> {
    let rounds = bench.rounds(1);
    let mut turns = Turns::default();
    for (backend, runner) in bench.backends_and_runners() {
        for ballast in [NONE, MUCH] {
            let mut run = runner.later_run("wide_2000", backend, &[(BALLAST, ballast)])?;
            turns.add(name(backend, runner, ballast), move || Ok(run()? / 2000.0));
        }
    }
    let samples = turns.take(rounds)?;
    let row = |(backend, runner)| Row {
        work: format!("one test with 1 GB, {runner}, {backend}"),
        unit: Unit::Milliseconds,
        ours: samples.median(&name(backend, runner, MUCH)),
        against: "one test with none",
        theirs: samples.median(&name(backend, runner, NONE)),
        target: Target::AtMost(1.5),
    };
    Ok(Table::new(rounds, bench.backends_and_runners().map(row)))
}

/// The contender is a backend or a peer.
fn name(contender: &str, runner: Runner, ballast: &str) -> String {
    format!("150 tables{}, {runner}, {contender}", mention(ballast))
}

fn mention(ballast: &str) -> String {
    if ballast == NONE { String::new() } else { format!(" + {ballast} MB") }
}

fn chart(bench: &Bench, samples: &Samples) -> Chart {
    let mut bars = Vec::new();
    for ballast in [NONE, SOME] {
        let peers = [SQLX, BY_HAND].map(|peer| (peer, peer.replace('`', ""), false));
        let ours = bench.docker_and_native().map(|it| (it, format!("rightsize on {it}"), true));
        bars.extend(peers.into_iter().chain(ours).filter_map(|(contender, label, is_ours)| {
            let milliseconds = samples.median(&name(contender, Runner::CargoTest, ballast))?;
            Some(Bar { label: label + &mention(ballast), milliseconds, is_ours })
        }));
    }
    Chart { title: "200 tests, each with a Postgres database of 150 tables to itself", bars }
}
