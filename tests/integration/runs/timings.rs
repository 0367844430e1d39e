use super::run::{Run, Runner};
use crate::support::{CLEANUP, eventually};

const TITLE: &str = "rightsize timings";

/// The columns `starts`, `pull`, `start`, `wait`, `seed` and `teardown` of a fixture.
fn row(run: &Run, fixture: &str) -> [u64; 6] {
    // The run's keeper prints the table, once it has removed the shared fixtures.
    eventually(CLEANUP, || {
        let output = run.output();
        let (_, table) = output.split_once(TITLE).ok_or("there is no table")?;
        let cells = table.lines().find_map(|line| line.strip_prefix(&format!("{fixture} ")));
        let numbers = cells.ok_or("there is no such row")?.split_whitespace().flat_map(str::parse);
        numbers.collect::<Vec<u64>>().try_into().map_err(|_| "the row is malformed".to_owned())
    })
}

#[test]
fn one_table_covers_every_process_of_the_run() {
    for runner in Runner::all() {
        let plan = runner.plan(&["sharing_first", "sharing_second"], &["joins_the_network"]);
        let run = plan.env("RIGHTSIZE_TIMINGS", "1").passes();

        let [starts, _, start, _, seed, teardown] = row(&run, "Web");
        assert_eq!(starts, 1);
        assert!(start > 0 && seed > 0 && teardown > 0);
        let [starts, _, start, _, _, teardown] = row(&run, "Visitor");
        assert_eq!(starts, 2);
        assert!(start > 0 && teardown > 0);
        assert_eq!(run.output().matches(TITLE).count(), 1);
    }
}

#[test]
fn each_service_of_a_stack_has_a_row() {
    let run = Runner::Cargo.plan(&["compose"], &["visits"]).env("RIGHTSIZE_TIMINGS", "1").passes();
    assert_eq!([row(&run, "Stack.publish")[0], row(&run, "Stack.web")[0]], [1, 1]);
}

#[test]
fn a_process_that_is_its_own_run_prints_the_table_as_it_exits() {
    let plan = Runner::Cargo.plan(&["sharing_first"], &["browses"]);
    let run = plan.env("RIGHTSIZE_TIMINGS", "1").env("RIGHTSIZE_RUN", "process").passes();
    assert!(run.output().contains(TITLE));
    assert_eq!(row(&run, "Web")[0], 1);
}
