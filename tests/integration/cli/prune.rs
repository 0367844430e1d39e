//! An engine's images belong to every cache, so these keep them. `images` tests their removal.

use std::fs;

use rightsize_backends::Driver;
use serde_json::json;

use super::runs::{Answer, Holder};
use super::support::{Cache, Expect};
use crate::support::{assert_mentions, backend, unique};

#[test]
fn what_ended_runs_left_goes_and_the_rest_stays() {
    let cache = Cache::new();
    let checkpoint = unique("cli");
    cache.run("capture", &checkpoint).answer();
    let (live, reused) = (cache.hold(""), cache.reuse());
    let mut doomed = Holder::start(cache.run("hold", "").env("RIGHTSIZE_REAPER", "sweep"));
    let kept = cache.keep_failed("");
    doomed.process.kill().unwrap();
    doomed.process.wait().unwrap();
    assert_eq!(cache.names("ps").len(), 4);

    // The variable is about tests. Whoever asks for a prune means it.
    let report = cache.rightsize("prune --keep-images").env("RIGHTSIZE_REAPER", "off").succeeds();
    assert_mentions(&report, [&kept, &doomed.container, "removed network rz-net-"]);
    assert_eq!(cache.names("ps"), [live.container.clone(), reused]);
    assert_eq!(cache.names("checkpoint list"), [checkpoint]);
    assert_eq!(cache.rightsize("prune --keep-images").succeeds(), "nothing to remove\n");
}

#[test]
fn reused_containers_go_when_that_is_asked_for() {
    let cache = Cache::new();
    let reused = cache.reuse();
    let report = cache.rightsize("prune --reused --keep-images").succeeds();
    assert_eq!(report, format!("removed container {reused}\n"));
    assert!(cache.names("ps").is_empty());
    let driver = Driver::all().find(|driver| driver.name() == backend()).unwrap();
    let state = rightsize::block_on(async { driver.connect().await?.state(&reused).await });
    assert_eq!(state.unwrap(), None);
}

#[test]
fn a_forged_reuse_entry_removes_nothing() {
    let cache = Cache::new();
    let live = cache.hold("");
    let entry = json!({
        "name": live.container, "image": "busybox", "ports": {},
        "createdIso": "2026-01-01T00:00:00Z", "backend": backend(),
    });
    fs::create_dir(cache.path("reuse")).unwrap();
    fs::write(cache.path(&format!("reuse/{}.json", "0".repeat(64))), entry.to_string()).unwrap();
    cache.rightsize("prune --reused --keep-images").succeeds();
    assert_eq!(cache.json("ps")[0]["state"], "running");
}

#[test]
fn leftovers_on_an_engine_that_does_not_answer_are_an_error() {
    let cache = Cache::new();
    let record = json!({ "pid": 999_999_999, "startedIso": "", "backend": "docker" });
    fs::create_dir(cache.path("runs")).unwrap();
    fs::write(cache.path("runs/0000abcd.json"), record.to_string()).unwrap();
    fs::write(cache.path("runs/0000abcd.sandboxes"), "rz-0000abcd-1\n").unwrap();
    let mut prune = cache.rightsize("prune --keep-images");
    let socket = format!("unix://{}", cache.path("absent.sock").display());
    prune.env_remove("RIGHTSIZE_BACKEND").env("DOCKER_HOST", socket);
    assert_mentions(&prune.exits_with(1), ["absent.sock"]);
    assert!(cache.path("runs/0000abcd.sandboxes").exists());
}

#[test]
fn a_reused_container_that_has_no_entry_is_removed_too() {
    let cache = Cache::new();
    let name = cache.reuse();
    for file in std::fs::read_dir(cache.path("reuse")).unwrap() {
        let _ = std::fs::remove_file(file.unwrap().path().with_extension("json"));
    }
    assert_mentions(&cache.rightsize("prune --reused --keep-images").succeeds(), [&*name]);
}
