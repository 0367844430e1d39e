//! However a run ends, its containers, networks and volumes go with it.

use std::fs;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::leftovers::assert_volumes_are_gone;
use super::run::{PATIENCE, Run, scenario, succeed};
use crate::support::{CLEANUP, backend, eventually};

/// Lets a test start one of everything, and then has `end` end it.
#[track_caller]
fn leaves_nothing(end: impl FnOnce(Run, Pid) -> Run) {
    let mut run = scenario("dying", "holds_one_of_everything").start();
    let test = run.await_process("ready");
    assert_eq!(run.existing_containers().len(), 3);
    let (volumes, keepers) = (run.docker_volumes(), keepers_of(test));
    end(run, test).assert_leaves_nothing();
    assert_volumes_are_gone(&volumes);
    eventually(CLEANUP, || match keepers.iter().find(|&&keeper| is_keeper(keeper)) {
        Some(keeper) => Err(format!("keeper {keeper:?} lives on")),
        None => Ok(()),
    });
}

fn cued(cue: &str, run: Run) -> Run {
    run.cue(cue);
    run
}

fn signalled(signal: Signal, run: Run) -> Run {
    run.signal_group(signal);
    run.fails()
}

fn is_keeper(process: Pid) -> bool {
    let arguments = fs::read(format!("/proc/{}/cmdline", process.as_raw_pid()));
    arguments.is_ok_and(|arguments| arguments.starts_with(b"rightsize-keeper"))
}

fn keepers_of(test: Pid) -> Vec<Pid> {
    let parent = format!("PPid:\t{}", test.as_raw_pid());
    let child = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        status.lines().find(|line| *line == parent)?;
        Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)
    };
    let children = fs::read_dir("/proc").unwrap().flatten().filter_map(child);
    let keepers: Vec<Pid> = children.filter(|&child| is_keeper(child)).collect();
    assert!(!keepers.is_empty(), "the test has no keeper");
    keepers
}

#[test]
fn a_normal_end() {
    leaves_nothing(|run, _| {
        let run = cued("return", run).passes();
        let in_a_static = &run.notes("containers")[2];
        assert!(!run.existing_containers().contains(in_a_static), "it outlived its process");
        run
    });
}

#[test]
fn a_panic() {
    leaves_nothing(|run, _| cued("panic", run).fails());
}

#[test]
fn an_exit_in_mid_test() {
    leaves_nothing(|run, _| cued("exit", run).passes());
}

#[test]
fn an_abort() {
    leaves_nothing(|run, _| cued("abort", run).fails());
}

#[test]
fn ctrl_c() {
    leaves_nothing(|run, _| signalled(Signal::INT, run));
}

#[test]
fn sigterm() {
    leaves_nothing(|run, _| signalled(Signal::TERM, run));
}

#[test]
fn sigkill_of_the_whole_group() {
    leaves_nothing(|run, _| signalled(Signal::KILL, run));
}

#[test]
fn sigkill_of_the_test_alone() {
    leaves_nothing(|run, test| {
        kill_process(test, Signal::KILL).unwrap();
        run.fails()
    });
}

#[test]
fn sigkill_before_a_start_has_ended() {
    let mut run = scenario("dying", "is_still_starting").start();
    run.await_process("ready");
    signalled(Signal::KILL, run).assert_leaves_nothing();
}

#[test]
fn sigkill_while_the_engine_is_creating_and_removing() {
    let mut run = scenario("dying", "churns").start();
    let first = run.await_notes("containers", 4).remove(0);
    let run = signalled(Signal::KILL, run);
    // Those that were on their way have not been noted, but their names are the next in line.
    let (prefix, _) = first.rsplit_once('-').unwrap();
    for number in 0..run.notes("containers").len() + 20 {
        run.note("containers", &format!("{prefix}-{number}"));
    }
    run.assert_leaves_nothing();
}

#[test]
fn sigkill_while_a_network_is_being_partitioned() {
    let mut run = scenario("dying", "partitions_and_heals").start();
    run.await_process("ready");
    let (network, ledgers) = (run.notes("networks").remove(0), run.ledgers());
    let helpers: Vec<_> =
        ledgers.lines().filter(|it| it.starts_with(&format!("{network}-"))).collect();
    assert_eq!(helpers.is_empty(), crate::support::backend() != "docker");
    let run = signalled(Signal::KILL, run);
    helpers.iter().for_each(|helper| run.note("containers", helper));
    run.assert_leaves_nothing();
}

#[test]
fn the_next_run_sweeps_up_after_a_killed_keeper_and_spares_a_live_run() {
    let cache = TempDir::new().unwrap();
    let [mut live, mut doomed] =
        [(); 2].map(|()| scenario("single", "waits").cache(&cache).start());
    live.await_process("ready");
    let test = doomed.await_process("ready");
    let keepers = keepers_of(test);
    keepers.iter().for_each(|keeper| kill_process(*keeper, Signal::KILL).unwrap());
    let doomed = signalled(Signal::KILL, doomed);
    for process in keepers.into_iter().chain([test]) {
        let program = || fs::read_link(format!("/proc/{}/exe", process.as_raw_pid()));
        eventually(PATIENCE, || program().map_or(Ok(()), |_| Err(format!("{process:?} lives"))));
    }
    assert!(doomed.ledgers().contains(&doomed.notes("containers")[0]));

    scenario("single", "passes").cache(&cache).passes();
    doomed.assert_leaves_nothing();
    cued("go on", live).passes().assert_leaves_nothing();
}

#[test]
fn deleting_the_cache_in_mid_run() {
    let cache = TempDir::new().unwrap();
    let mut run = scenario("dying", "holds_one_of_everything").cache(&cache).start();
    run.await_process("ready");
    fs::remove_dir_all(&cache).unwrap();
    let run = signalled(Signal::KILL, run);
    eventually(CLEANUP, || match run.existing_containers() {
        left if left.is_empty() => Ok(()),
        left => Err(format!("{left:?} are left")),
    });
    if backend() == "docker" {
        eventually(CLEANUP, || {
            let all = succeed(Command::new("docker").args(["network", "ls"]));
            run.notes("networks").into_iter().find(|name| all.contains(name)).map_or(Ok(()), Err)
        });
    }
}

#[test]
fn the_test_binarys_own_constructor_and_destructor_run_once() {
    let events = concat!(env!("CARGO_TARGET_TMPDIR"), "/constructors");
    let _ = fs::remove_file(events);
    let mut run = scenario("constructors", "starts_a_container").start();
    let keepers = keepers_of(run.await_process("ready"));
    cued("return", run).passes();
    eventually(CLEANUP, || {
        (!keepers.iter().any(|&it| is_keeper(it)))
            .then_some(())
            .ok_or("a keeper lives on".to_owned())
    });
    assert_eq!(fs::read_to_string(events).unwrap(), "constructed\ndestructed\n");
}
