use tempfile::TempDir;

use super::run::{Runner, scenario};
use crate::support::{CLEANUP, assert_mentions, eventually};

#[test]
fn with_no_engine_the_error_says_what_was_tried_and_what_to_do() {
    let empty = TempDir::new().unwrap();
    let socket = format!("unix://{}/docker.sock", empty.path().display());
    let plan = scenario("single", "passes").env("RIGHTSIZE_BACKEND", "Docker");
    let output = plan.env("DOCKER_HOST", &socket).fails().output();
    assert_mentions(&output, &["no backend is usable", &socket, "hint: start Docker"]);
}

#[test]
fn an_engine_that_is_down_does_not_move_the_tests_to_another_backend() {
    let empty = TempDir::new().unwrap();
    let socket = format!("unix://{}/docker.sock", empty.path().display());
    let plan = scenario("single", "passes").env("RIGHTSIZE_BACKEND", "");
    let output = plan.env("DOCKER_HOST", &socket).fails().output();
    assert_mentions(&output, [&socket, "no other is tried", "RIGHTSIZE_BACKEND"]);
}

#[test]
fn an_unknown_backend_is_refused_with_the_known_ones() {
    let output = scenario("single", "passes").env("RIGHTSIZE_BACKEND", "dokcer").fails().output();
    assert_mentions(&output, &["`RIGHTSIZE_BACKEND=dokcer`", "hint: ", "`docker`"]);
}

#[test]
fn a_misspelt_variable_is_refused_with_the_right_name_unless_that_is_set_too() {
    let misspelt = || scenario("single", "passes").env("RIGHTSIZE_WRAM", "off");
    let output = misspelt().env("RIGHTSIZE_WARM", "").fails().output();
    assert_mentions(&output, ["`RIGHTSIZE_WRAM` is set", "hint: rename it to `RIGHTSIZE_WARM`"]);
    misspelt().env("RIGHTSIZE_WARM", "off").passes();
}

#[rightsize::test]
async fn each_start_says_once_that_a_setting_has_no_effect() {
    let output = scenario("single", "limits_its_disk").arg("--nocapture").passes().output();
    let expected = if rightsize::capabilities().await.unwrap().disk_limit { 0 } else { 2 };
    assert_eq!(output.matches("`with_disk_limit_mb` has no effect").count(), expected, "{output}");
}

#[test]
fn a_failed_tests_containers_are_kept_until_the_next_run() {
    for runner in Runner::all() {
        let cache = TempDir::new().unwrap();
        // In this order, so that under nextest a later process of the same run sweeps.
        let plan = runner.plan(&["single"], &["fails", "passes"]).threads(1).cache(&cache);
        let run = plan.env("RIGHTSIZE_KEEP", "failed").fails();
        let of_the_failed_test = &run.notes("containers")[..1];
        assert_eq!(run.existing_containers(), of_the_failed_test);
        assert_mentions(&run.output(), &["is kept", &of_the_failed_test[0]]);

        scenario("single", "passes").cache(&cache).passes();
        run.assert_leaves_nothing();
    }
}

#[test]
fn a_kept_container_keeps_its_shared_network() {
    let cache = TempDir::new().unwrap();
    let plan = scenario("single", "breaks_on_a_shared_network").cache(&cache);
    let run = plan.env("RIGHTSIZE_KEEP", "failed").fails();
    eventually(CLEANUP, || match cache.path().join("shared").read_dir().unwrap().count() {
        0 => Ok(()),
        _ => Err("the run's keeper is not done".into()),
    });
    assert_eq!(run.existing("networks", &run.notes("networks")).len(), 1);

    scenario("single", "passes").cache(&cache).passes();
    run.assert_leaves_nothing();
}
