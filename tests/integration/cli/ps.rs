use std::fs;

use serde_json::json;

use super::support::{Cache, Expect};
use crate::support::{assert_mentions, backend};

#[test]
fn an_empty_cache_lists_nothing() {
    let cache = Cache::new();
    assert_eq!(
        cache.rightsize("ps").succeeds(),
        "NAME   BACKEND   STATE   OWNER   FIXTURE   PORTS\n"
    );
    assert_eq!(cache.rightsize("ps --json").succeeds(), "[]\n");
}

#[test]
fn a_live_runs_container_is_listed_in_each_state_until_it_goes() {
    let cache = Cache::new();
    let mut run = cache.hold("");
    let (name, pid) = (run.container.clone(), run.process.id());
    let row = |state, exit_code: Option<i32>| {
        json!({
            "name": name, "backend": backend(), "state": state, "exitCode": exit_code,
            "owner": "run", "pid": pid, "fixture": null, "ports": [],
        })
    };
    assert_eq!(cache.json("ps"), [row("running", None)]);
    let table = cache.rightsize("ps").succeeds();
    let cells: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(cells, [&name, backend(), "running", "run", "(pid", &format!("{pid})")]);

    run.order("halt");
    assert_eq!(cache.json("ps"), [row("exited", Some(0))]);
    drop(run);
    assert!(cache.json("ps").is_empty());
}

#[test]
fn looking_at_kept_and_reused_containers_does_not_remove_them() {
    let cache = Cache::new();
    let (reused, kept) = (cache.reuse(), cache.keep_failed(""));
    for arguments in ["ps", "checkpoint list", &format!("logs {kept}")] {
        cache.rightsize(arguments).succeeds();
    }
    let rows = cache.json("ps");
    let facts = rows.iter().map(|row| json!([row["name"], row["state"], row["owner"]]));
    assert_eq!(
        facts.collect::<Vec<_>>(),
        [json!([kept, "running", "ended"]), json!([reused, "running", "reuse"])]
    );
}

#[test]
fn a_backend_out_of_reach_or_a_corrupt_record_hides_nothing_else() {
    let cache = Cache::new();
    let run = cache.hold("");
    let record = json!({ "pid": 999_999_999, "startedIso": "", "backend": "elsewhere" });
    fs::write(cache.path("runs/0000abcd.json"), record.to_string()).unwrap();
    fs::write(cache.path("runs/0000abcd.sandboxes"), "rz-0000abcd-1\r\n\r\n").unwrap();
    fs::write(cache.path("runs/0000dcba.json"), "{").unwrap();

    let output = cache.rightsize("ps").env_remove("RIGHTSIZE_BACKEND").output().unwrap();
    assert!(output.status.success());
    let table = String::from_utf8(output.stdout).unwrap();
    assert_mentions(&table, [&run.container, "rz-0000abcd-1   elsewhere   unknown"]);
    assert_mentions(&String::from_utf8(output.stderr).unwrap(), ["warning: ", "`elsewhere`"]);

    let table = cache.rightsize("ps").env("RIGHTSIZE_BACKEND", backend()).succeeds();
    assert!(table.contains(&run.container) && !table.contains("elsewhere"), "{table}");
}
