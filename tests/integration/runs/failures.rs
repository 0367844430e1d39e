use super::run::{Runner, scenario};
use crate::support::{assert_mentions, assert_omits};

const CRASH: &[&str] =
    &["`Crash`", "busybox:1.36", "code 3", "^done$", "reading the settings", "no licence found"];

#[test]
fn a_passing_test_prints_nothing() {
    let output = scenario("failures", "passes").arg("--nocapture").passes().output();
    let is_the_harness =
        |line: &&str| ["", ".", "running 1 test"].contains(line) || line.starts_with("test result");
    assert_eq!(output.lines().find(|line| !is_the_harness(line)), None);
}

#[test]
fn an_ignored_test_starts_nothing() {
    let run = scenario("failures", "is_ignored").passes();
    assert_mentions(&run.output(), &["1 ignored"]);
    assert_eq!(run.notes("containers").len(), 0);
}

#[test]
fn a_failed_test_shows_its_own_containers_last_lines() {
    for runner in Runner::all() {
        for name in ["panics", "returns_an_error"] {
            let filters =
                if runner == Runner::Cargo { vec!["--exact"] } else { vec!["--", "--exact"] };
            let run = runner.plan(&["failures"], &filters).arg(name).arg("passes").fails();
            let output = run.output();
            assert_mentions(&output, &["the test's own message", "1 passed", "1 failed"]);
            assert_mentions(&output, &["Talker", "talker on stdout", "talker on stderr"]);
            assert_mentions(&output, &["Common", "common speaks"]);
            assert_omits(&output, ["bystander"]);
            run.assert_leaves_nothing();
        }
    }
}

#[test]
fn a_container_that_the_test_started_itself_is_shown_too() {
    let output = scenario("failures", "starts_its_own").fails().output();
    assert_mentions(&output, &["the test's own message", "started in the body"]);
}

#[test]
fn the_last_words_of_a_dropped_container_are_shown_in_the_report_and_live() {
    let speak = || scenario("failures", "drops_its_own_in_mid_speech");
    assert_mentions(speak().fails().output(), ["is running", "40000\n  last words"]);
    let live = speak().env("RIGHTSIZE_LOGS", "live").fails().output();
    assert!(live.contains("| last words"), "the live output ends early");
}

#[test]
fn a_failed_test_lists_what_was_done_to_the_network_and_when() {
    let run = scenario("failures", "breaks_the_network").fails();
    let output = run.output();
    let events_under = |heading: &str| -> Vec<_> {
        let lines = output.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
        let events = lines.map_while(|line| line.strip_prefix("  ")).map(|line| {
            let (time, rest) = line.split_once(" +").unwrap();
            humantime::parse_rfc3339(time).unwrap();
            rest.split_once("s  ").unwrap().1
        });
        events.filter(|event| !event.starts_with("listening") && *event != "closed").collect()
    };
    let wire = events_under("link to 127.0.0.1:7001 (`Wire`):");
    assert_eq!(wire, ["latency set to 30ms", "cut", "healed"], "{output}");
    assert_eq!(events_under("link to 127.0.0.1:7002:"), ["hold: nothing passes"], "{output}");
    assert_eq!(events_under("network `rz-net-"), ["`Member` cut off from the rest"], "{output}");
    assert_omits(&output, ["secret"]);
    run.assert_leaves_nothing();
}

#[test]
fn a_panic_outside_the_macro_lists_that_too() {
    let output = scenario("failures", "breaks_it_without_the_macro").fails().output();
    assert_mentions(
        &output,
        &["link to 127.0.0.1:7003:", "set to cut after another 9 B", "cut off from the rest"],
    );
}

#[test]
fn an_expected_panic_shows_no_logs() {
    let run = scenario("failures", "expects_its_panic").arg("--nocapture").passes();
    assert_omits(&run.output(), ["talker"]);
    run.assert_leaves_nothing();
}

#[test]
fn a_broken_fixture_fails_a_test_that_expects_a_panic() {
    let run = scenario("failures", "expects_a_panic_of_a_broken_fixture").fails();
    assert_mentions(&run.output(), CRASH);
}

#[test]
fn a_crash_explains_itself_and_stops_what_comes_after() {
    let run = scenario("failures", "needs_a_crash").fails();
    assert_mentions(&run.output(), CRASH);
    assert_eq!(run.output().matches("exited with code 3").count(), 1);
    assert_eq!(run.notes("bodies").len(), 0);
    assert_eq!(run.notes("containers").len(), 1, "only what the crash depends on may start");
    run.assert_leaves_nothing();
}

#[test]
fn a_resource_that_fails_to_start_shows_its_timeline() {
    let output = scenario("failures", "needs_a_hopeless_resource").fails().output();
    assert_mentions(&output, &["it will not come", "dialling (`Unstarted`):", "the line was busy"]);
}

#[test]
fn an_error_in_an_expression_names_its_fixture() {
    let output = scenario("failures", "needs_a_bad_expression").fails().output();
    assert_mentions(&output, &["`BadExpression`", "invalid digit"]);
}

#[test]
fn a_panic_in_an_expression_names_its_fixture() {
    let run = scenario("failures", "needs_a_panicking_expression").fails();
    assert_mentions(&run.output(), &["`Panicking`", "a planned panic"]);
    run.assert_leaves_nothing();
}

#[test]
fn a_failed_teardown_neither_hides_the_tests_result_nor_stops_the_rest() {
    let run = scenario("failures", "panics_before_a_failed_teardown").fails();
    assert_mentions(&run.output(), &["the test's own message", "`Leftover`", "it will not go"]);
    run.assert_leaves_nothing();
}
