//! `#[shared]` lasts for the run: across test binaries, and across nextest's processes.

use rustix::process::{Signal, kill_process};

use super::census;
use super::run::{Plan, Runner};
use crate::support::{CLEANUP, assert_mentions, eventually, has_program, unique};

const FIRST: &[&str] = &["sharing_first"];
const BOTH: &[&str] = &["sharing_first", "sharing_second"];

fn nextest(binaries: &[&str], filters: &[&str]) -> Option<Plan> {
    has_program("cargo-nextest").then(|| Runner::Nextest.plan(binaries, filters))
}

#[test]
fn one_container_serves_the_run_and_nobody_gets_it_early() {
    for runner in Runner::all() {
        for threads in [1, 8] {
            let run = runner.plan(BOTH, &["browses", "cannot_disturb"]).threads(threads).passes();
            let processes = if runner == Runner::Cargo { 2 } else { 8 };
            assert_eq!(census(&run.notes("processes")), (8, processes));
            assert_eq!(census(&run.notes("webs")), (8, 1));
            assert_eq!(run.notes("starters").len(), 1);
            run.assert_leaves_nothing();
        }
    }
}

#[test]
fn it_survives_a_gap_in_which_no_process_holds_it() {
    let Some(plan) = nextest(FIRST, &["awaits", "between", "browses"]) else { return };
    let mut run = plan.threads(1).start();
    run.cue("go on");
    run.await_notes("gap", 1);
    let first_process = format!("/proc/{}", run.notes("ready")[0]);
    assert!(!std::fs::exists(first_process).unwrap());
    // Another run's sweep is one more chance for it to be taken for abandoned.
    crate::runs::run::scenario("single", "passes").passes();
    assert_eq!(run.existing_containers().len(), 1);
    run.note("gap", "closed");
    let run = run.passes();
    assert_eq!(census(&run.notes("webs")), (4, 1));
    run.assert_leaves_nothing();
}

#[test]
fn it_goes_however_the_runner_ends() {
    for runner in Runner::all() {
        for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
            let mut run = runner.plan(FIRST, &["awaits"]).start();
            run.await_process("ready");
            assert_eq!(run.existing_containers().len(), 1);
            run.signal_group(signal);
            run.fails().assert_leaves_nothing();
        }
    }
}

#[test]
fn two_runs_at_once_neither_share_nor_disturb() {
    for runner in Runner::all() {
        let [mut early, mut late] = [(); 2].map(|()| runner.plan(FIRST, &["awaits"]).start());
        early.await_process("ready");
        late.await_process("ready");
        assert_ne!(early.notes("containers"), late.notes("containers"));
        assert_ne!(early.notes("networks"), late.notes("networks"));
        for run in [early, late] {
            run.cue("go on");
            run.passes().assert_leaves_nothing();
        }
    }
}

#[test]
fn another_process_takes_over_when_the_starter_dies() {
    let Some(plan) = nextest(FIRST, &["browses"]) else { return };
    let mut run = plan.threads(3).env("STALL", "1").start();
    kill_process(run.await_process("starters"), Signal::KILL).unwrap();
    let run = run.fails();
    assert_mentions(&run.output(), &["2 passed, 1 failed"]);
    assert_eq!(census(&run.notes("starters")), (2, 2));
    assert_eq!(census(&run.notes("webs")), (2, 1));
    run.assert_leaves_nothing();
}

#[test]
fn tests_after_a_shared_container_has_died_fail_with_its_logs() {
    for runner in Runner::all() {
        // The second binary's `assassinates` finds it dead too.
        let run = runner.plan(BOTH, &["assassinates", "browses"]).threads(1).fails();
        let output = run.output();
        assert_mentions(&output, &["`Web`", "code 137"]);
        assert!(output.matches("serving pages").count() >= 7);
        assert_eq!(run.notes("webs").len(), 0, "no test's body may run");
        assert_eq!(run.notes("starters").len(), 1);
        run.assert_leaves_nothing();
    }
}

#[test]
fn the_death_of_a_container_within_a_users_resource_reaches_every_process() {
    let run = Runner::Cargo.plan(BOTH, &["needs_the_dead_broker"]).fails();
    assert_eq!(run.output().matches("shared fixture `DeadBroker` has died").count(), 2);
    run.assert_leaves_nothing();
}

#[test]
fn a_failed_start_is_tried_once_and_reported_to_every_test() {
    for runner in Runner::all() {
        let run = runner.plan(BOTH, &["needs_the_broken_one"]).threads(3).fails();
        let output = run.output();
        assert_eq!(output.matches("exited with code 3").count(), 6);
        let names = output.lines().filter_map(|line| line.trim().strip_prefix("I was "));
        let names: Vec<String> = names.map(str::to_owned).collect();
        assert_eq!(census(&names), (6, 1));
        eventually(CLEANUP, || match run.existing("containers", &names[..1]).pop() {
            Some(name) => Err(format!("`{name}` is left")),
            None => Ok(()),
        });
    }
}

#[test]
fn networks_modules_and_users_own_resources_are_adopted() {
    for runner in Runner::all() {
        let filters = ["joins_the_network", "counts_in_redis", "shows_tickets"];
        let run = runner.plan(BOTH, &filters).threads(2).passes();
        for topic in ["networks", "caches", "tickets"] {
            assert_eq!(census(&run.notes(topic)), (2, 1), "{topic}");
        }
        let mut counts = run.notes("counts");
        counts.sort();
        assert_eq!(counts, [":1", ":2"]);
        run.assert_leaves_nothing();
    }
}

#[test]
fn only_equal_definitions_share() {
    let run = Runner::Cargo.plan(BOTH, &["compares"]).passes();
    assert_eq!(census(&run.notes("same")), (2, 1));
    assert_eq!(census(&run.notes("twin")), (2, 1));
    assert_ne!(run.notes("same"), run.notes("twin"));
    for difference in ["image", "arguments", "environment", "files", "dependency"] {
        assert_eq!(census(&run.notes(difference)), (2, 2), "{difference}");
    }
}

#[test]
fn migrations_run_once_and_dozens_of_tests_each_get_a_private_copy() {
    // Each run's migration differs, so a template that was kept would show the wrong rows.
    for runner in Runner::all() {
        let value = unique("order");
        let migration = format!("create table orders (label text default '{value}')");
        let run = runner.plan(BOTH, &["forks"]).threads(12).env("MIGRATION", &migration).passes();
        assert_eq!(run.notes("migrations"), [migration]);
        assert_eq!(census(&run.notes("containers")), (36, 1));
        assert_eq!(census(&run.notes("databases")), (36, 36));
        assert_eq!(run.notes("rows"), vec![format!("({value})"); 36]);
        run.assert_leaves_nothing();
    }
}
