//! The removals that a test's end does not wait for.

use super::run::{PATIENCE, Runner};
use crate::support::{eventually, free_port};

#[test]
fn all_is_gone_by_the_time_the_runner_ends() {
    for runner in Runner::all() {
        let run = runner.plan(&["teardown"], &["one_of_many"]).threads(3).passes();
        assert_eq!(run.notes("containers").len(), 6);
        assert_eq!(run.existing_containers(), [""; 0], "{runner:?}");
        assert_eq!(run.existing("networks", &run.notes("networks")), [""; 0], "{runner:?}");
    }
}

#[test]
fn only_a_container_that_no_later_test_could_notice_outlasts_its_teardown() {
    for runner in Runner::all() {
        let port = free_port(12_000..13_000);
        let mut run =
            runner.plan(&["teardown"], &["one_of_each_kind"]).env("PORT", port.to_string()).start();
        run.await_notes("paused", 1);
        let (plain, existing) = (run.notes("containers").remove(0), run.existing_containers());
        match runner {
            Runner::Nextest => assert_eq!(existing, [plain]),
            // Its removal has begun, and may have ended.
            Runner::Cargo => assert!(existing.iter().all(|it| *it == plain), "{existing:?}"),
        }
        run.cue("go on");
        run.passes().assert_leaves_nothing();
    }
}

#[test]
fn a_container_does_not_wait_for_a_longer_test_to_end() {
    for runner in Runner::all() {
        let mut run = runner.plan(&["teardown"], &["pair_"]).threads(2).start();
        run.await_notes("containers", 1);
        eventually(PATIENCE, || {
            run.existing_containers().is_empty().then_some(()).ok_or("it is there".to_owned())
        });
        run.cue("go on");
        run.passes();
    }
}
