//! What a test with forks and values shows of itself.

use std::process::Command;

use rightsize::block_on;
use tempfile::TempDir;

use super::run::{AS_BUILT, Runner, cargo, scenario, succeed};
use crate::modules::sql;
use crate::support::{assert_mentions, assert_omits};

const CLI: &str = env!("CARGO_BIN_EXE_rightsize-cli");

#[test]
fn a_failed_test_shows_the_lines_of_its_own_fork() {
    for runner in Runner::all() {
        let run = runner.plan(&["application"], &["forks_"]).threads(2).fails();
        let output = run.output();
        assert_mentions(
            &output,
            ["1 passed", "own line", "own second line", "has set the server up", "`Keys[1]`"],
        );
        assert_omits(&output, ["bystander", "starting PostgreSQL", "postgres://", "redis://"]);
        let caches = run.notes("caches");
        let servers: Vec<_> = caches.iter().map(|url| url.rsplit_once('/').unwrap().0).collect();
        assert!(caches[0] != caches[1] && servers[0] == servers[1], "{caches:?}");
    }
}

#[test]
fn each_line_to_paste_leads_to_what_the_test_has_left() {
    let cache = TempDir::new().unwrap();
    let plan = Runner::Cargo.plan(&["application"], &["forks_"]).threads(2).cache(&cache);
    let run = plan.env("RIGHTSIZE_KEEP", "failed").fails();
    let output = run.output();
    let after =
        |program| output.lines().find_map(|line| line.trim().strip_prefix(program)).expect(program);
    let rightsize = |arguments: &str| {
        succeed(
            Command::new(CLI).args(arguments.split(' ')).env("RIGHTSIZE_CACHE_DIR", cache.path()),
        )
    };
    let table = block_on(sql(after("psql "), "table t"));
    let key = redis::Client::open(after("redis-cli -u "))
        .and_then(|mut client| redis::Commands::get::<_, String>(&mut client, "left"));
    let (files, listed) = (rightsize(after("rightsize ")), rightsize("ps"));
    rightsize("prune --keep-images");

    assert_eq!((&*table.unwrap(), &*key.unwrap()), ("left by the test", "kept"));
    assert_eq!(run.notes("drops"), ["a value"]);
    assert_mentions(files, ["etc\n"]);
    assert_mentions(listed, ["Pg", "->5432/tcp", "Keys[0]", "Keys[1]"]);
}

#[test]
fn a_values_prints_and_panics_are_its_tests() {
    let output = scenario("application", "has_a_noisy_value").fails().output();
    let (_, captured) = output.split_once("---- has_a_noisy_value stdout ----").unwrap();
    assert_mentions(
        captured,
        ["a value speaks", "a handler's panic", "`Holder`", "held by a value"],
    );

    let output = scenario("application", "has_a_panicking_value").fails().output();
    assert_mentions(
        output,
        ["fixture `Panicking` failed to start", "application.rs:", "a value's panic"],
    );
}

#[test]
fn a_fixture_that_the_test_started_itself_is_shown_once() {
    for name in ["starts_a_fixture_itself", "starts_a_fixture_with_no_macro"] {
        let output = scenario("application", name).fails().output();
        assert_eq!(output.matches("container `Talker`").count(), 1, "{output}");
        assert_mentions(output, ["on stderr"]);
    }
}

#[test]
fn live_output_has_each_line_once_under_its_fixtures_name() {
    let output =
        scenario("application", "talks_twice").env("RIGHTSIZE_LOGS", "Live").passes().output();
    let mut lines: Vec<_> =
        output.lines().filter_map(|line| line.strip_prefix("Talker | ")).collect();
    lines.sort();
    let expected =
        ["done", "done", "last words", "on stderr", "on stderr", "on stdout", "on stdout"];
    assert_eq!(lines, expected, "{output}");
}

#[test]
fn an_unchanged_sqlx_suite_compiles_and_passes_under_rightsize_run() {
    let cargo = cargo();
    let mut run = Command::new(CLI);
    for (name, value) in cargo.get_envs() {
        match value {
            Some(value) => run.env(name, value),
            None => run.env_remove(name),
        };
    }
    run.current_dir(cargo.get_current_dir().unwrap());
    run.args([
        "run",
        "--postgres",
        "--sqlx-migrations",
        "tests/projects/sqlx-suite/migrations",
        "--",
    ]);
    run.args([env!("CARGO"), "test", "--test=sqlx_suite"]).args(AS_BUILT).env("SQLX_SUITE", "1");
    assert_mentions(succeed(&mut run), ["1 passed"]);
}
