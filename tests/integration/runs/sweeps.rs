//! What a run makes of the cache that it finds.

use std::fs;
use std::os::unix::fs::chown;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use rightsize_backends::{ContainerSpec, Driver};
use rustix::process::geteuid;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::run::scenario;
use crate::support::{
    BUSYBOX, CLEANUP, assert_mentions, backend, eventually, not_applicable, skip, unique,
};

/// A ledger of a process that this machine does not have. Gives the path of its list.
fn ledger(cache: &TempDir, container: &str, age: Duration, more: Value) -> PathBuf {
    let started = humantime::format_rfc3339_seconds(SystemTime::now() - age).to_string();
    let mut record = json!({ "pid": 0x7fff_fff0, "startedIso": started, "backend": backend() });
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let path = cache.path().join("runs").join(unique("run"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path.with_extension("json"), record.to_string()).unwrap();
    fs::write(path.with_extension("sandboxes"), container).unwrap();
    path.with_extension("sandboxes")
}

#[test]
fn a_run_of_another_machine_is_spared_and_one_of_an_earlier_boot_is_not() {
    let cache = TempDir::new().unwrap();
    let uptime = fs::read_to_string("/proc/uptime").unwrap();
    let before_boot =
        Duration::from_secs(uptime.split('.').next().unwrap().parse::<u64>().unwrap() + 600);
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap();
    let cases = [
        (Duration::ZERO, Value::Null, true),
        (before_boot, json!("another"), before_boot.as_secs() < 7 * 24 * 3600),
        (before_boot, Value::Null, false),
    ];
    let lists = cases.map(|(age, machine, is_spared)| {
        let more = json!({ "stamp": "another-boot/5", "namespace": namespace, "machine": machine });
        (ledger(&cache, "not-ours", age, more), is_spared)
    });
    scenario("single", "passes").cache(&cache).passes();
    assert_eq!(lists.clone().map(|(list, _)| list.exists()), lists.map(|(_, is_spared)| is_spared));
}

#[test]
fn what_an_engine_creates_only_after_the_sweep_goes_too() {
    if backend() != "docker" {
        return not_applicable("only an engine goes on creating for a dead process");
    }
    let (cache, name) = (TempDir::new().unwrap(), unique("rz-late"));
    ledger(&cache, &name, Duration::ZERO, json!({}));
    let run = scenario("single", "passes").cache(&cache).passes();
    let mut spec = ContainerSpec::default();
    (spec.name, spec.image) = (name.clone(), BUSYBOX.to_owned());
    let docker = Driver::all().find(|driver| driver.name() == "docker").unwrap();
    rightsize::block_on(async { docker.connect().await?.create(&spec).await }).unwrap();
    // On a busy machine the first run's keeper may have given up by now.
    scenario("single", "passes").cache(&cache).passes();
    eventually(CLEANUP, || {
        run.existing("containers", std::slice::from_ref(&name)).pop().map_or(Ok(()), Err)
    });
}

#[test]
fn the_lock_of_a_killed_keeper_goes() {
    let cache = TempDir::new().unwrap();
    let lock = cache.path().join("keepers/0123abcd.lock");
    fs::create_dir(lock.parent().unwrap()).unwrap();
    fs::write(&lock, "").unwrap();
    scenario("single", "passes").cache(&cache).passes();
    assert!(!lock.exists());
}

#[test]
fn a_cache_that_is_not_this_users_own_is_refused() {
    if !geteuid().is_root() {
        return skip("only root can act as another user");
    }
    for foreign in ["", "warm"] {
        let cache = TempDir::new().unwrap();
        fs::create_dir(cache.path().join("warm")).unwrap();
        chown(cache.path().join(foreign), Some(54321), None).unwrap();
        let output = scenario("single", "passes").cache(&cache).fails().output();
        assert_mentions(output, ["belongs to another user", "RIGHTSIZE_CACHE_DIR"]);
    }
    // It keeps the right to read, so that it reaches the program.
    let mut homeless = Command::new("setpriv");
    homeless.args([
        "--reuid=54321",
        "--inh-caps=+dac_override",
        "--ambient-caps=+dac_override",
        "env",
        "-i",
    ]);
    let output = homeless.args([env!("CARGO_BIN_EXE_rightsize-cli"), "ps"]).output().unwrap();
    assert_mentions(String::from_utf8(output.stderr).unwrap(), ["no home", "RIGHTSIZE_CACHE_DIR"]);
}
