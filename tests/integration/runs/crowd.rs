use super::census;
use super::run::Runner;
use crate::support::has_program;

fn each_has_its_own_network(runner: Runner, filter: &str, count: usize) {
    let plan = runner.plan(&["crowd"], &[filter]).threads(count).env("CROWD", count.to_string());
    let run = plan.alone().passes();
    assert_eq!(census(&run.notes("networks")), (count, count));
    run.assert_leaves_nothing();
}

/// Docker's own address pools hold about thirty.
#[test]
fn forty_tests_at_once() {
    each_has_its_own_network(Runner::Cargo, "member_", 40);
}

#[test]
fn ten_processes_at_once() {
    if has_program("cargo-nextest") {
        each_has_its_own_network(Runner::Nextest, "member_1", 10);
    }
}
