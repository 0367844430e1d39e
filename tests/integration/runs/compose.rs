//! Stacks across the processes of a run, and at its end.

use rustix::process::{Signal, kill_process};

use super::census;
use super::run::{Runner, scenario};
use crate::support::assert_mentions;

#[test]
fn a_shared_stack_serves_the_run() {
    for runner in Runner::all() {
        let run = runner.plan(&["compose"], &["visits"]).passes();
        assert_eq!(census(&run.notes("pages")), (3, 1));
        assert_eq!(census(&run.notes("containers")), (6, 2));
        run.assert_leaves_nothing();
    }
}

#[test]
fn a_failed_test_shows_each_service_by_name() {
    let run = scenario("compose", "awaits_its_end").start();
    run.cue("fail");
    let run = run.fails();
    assert_mentions(run.output(), ["`Own.publish`", "published", "`Own.web`"]);
    run.assert_leaves_nothing();
}

#[test]
fn a_kill_leaves_no_container_network_or_volume() {
    let cache = tempfile::TempDir::new().unwrap();
    let mut run = scenario("compose", "awaits_its_end").cache(&cache).start();
    let test = run.await_process("ready");
    let listed = |prefix| {
        run.ledgers()
            .lines()
            .filter(|it| it.starts_with(prefix))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let (networks, volumes) = (listed("rz-net-"), listed("rz-vol-"));
    assert_eq!((networks.len(), volumes.len()), (2, 1));
    networks.iter().chain(&volumes).for_each(|name| run.note("networks", name));
    kill_process(test, Signal::KILL).unwrap();
    let run = run.fails();
    run.assert_leaves_nothing();
    assert_eq!(run.existing("volumes", &volumes), [""; 0]);
}
