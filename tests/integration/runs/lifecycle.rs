use super::census;
use super::run::{Run, Runner, scenario};

/// `left` and `right` are independent, so either may come first.
fn events(run: &Run) -> Vec<String> {
    let events = run.notes("events");
    events.iter().map(|event| event.replace("left", "side").replace("right", "side")).collect()
}

const DIAMOND: [&str; 11] = [
    "start base",
    "start middle",
    "start side",
    "start side",
    "start top",
    "test",
    "stop top",
    "stop side",
    "stop side",
    "stop middle",
    "stop base",
];

#[test]
fn dependencies_start_first_and_stop_last() {
    assert_eq!(events(&scenario("lifecycle", "diamond").passes()), DIAMOND);
}

#[test]
fn teardown_keeps_its_order_after_a_panic() {
    assert_eq!(events(&scenario("lifecycle", "diamond_that_panics").fails()), DIAMOND);
}

#[test]
fn a_container_outlasts_what_depends_on_it() {
    let run = scenario("lifecycle", "session").passes();
    assert_eq!(run.notes("events"), ["logged out"]);
    run.assert_leaves_nothing();
}

#[test]
fn containers_that_wait_for_each_other_both_start() {
    scenario("lifecycle", "partners").passes().assert_leaves_nothing();
}

#[test]
fn resources_that_block_their_threads_still_overlap() {
    assert_eq!(scenario("lifecycle", "blockers").passes().notes("blockers").len(), 2);
}

#[test]
fn modules_share_a_shared_fixture_and_nothing_else() {
    let run = Runner::Cargo.plan(&["lifecycle"], &["visits"]).threads(1).passes();
    assert_eq!(census(&run.notes("common")), (3, 1));
    assert_eq!(run.notes("visits"), ["1", "2", "3"]);
    assert_eq!(census(&run.notes("containers")), (3, 3));
    run.assert_leaves_nothing();
}
