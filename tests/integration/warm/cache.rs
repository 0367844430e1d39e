//! The cache across runs. Each test has a cache of its own, and runs [`one_run`] as its runs.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use rightsize::{BoxError, Container, Files, Wait};
use rustix::process::{Pid, Signal, geteuid, getpid, kill_process};
use tempfile::TempDir;

use crate::support::{BUSYBOX, assert_mentions, eventually, is_under_test, skip};

/// Sets up 1 MB of state and a random token unless they are there, as a database's image would.
const SERVER: &str = "
    trap exit TERM
    if [ ! -e /state/token ]; then
        mkdir -p /state; cat /proc/sys/kernel/random/uuid >/state/token
        head -c 1000000 /dev/urandom >/state/data
    fi
    echo ready; sleep 1000 & wait";

#[rightsize::test]
#[ignore = "the other tests run it"]
async fn one_run() -> Result<(), BoxError> {
    let setting = |name| env::var(name).unwrap_or_default();
    let mut builder = Container::builder(BUSYBOX)
        .with_command(["sh", "-c", SERVER])
        .with_env("VARIABLE", setting("VARIABLE"))
        .with_copy_content(setting("FILE"), "/config")
        .waiting_for(Wait::for_log_message("ready"))
        .with_warm_start("/state")
        .seed(async |container: Container| {
            container
                .exec(["sh", "-c", "cat /proc/sys/kernel/random/uuid >>/state/seeds"])
                .await?
                .check()?;
            if env::var("STOP").is_ok() {
                kill_process(getpid(), Signal::STOP)?;
            }
            Ok(())
        });
    if env::var("LAYER").is_ok() {
        builder = builder.with_warm_start_layer();
    }
    if let Ok(script) = env::var("SHELL_WRAPPER") {
        builder =
            builder.with_copy(Files::from_bytes(script).with_mode(0o755), "/usr/local/bin/sh");
    }
    if let Ok(key) = env::var("SEED_KEY") {
        builder = builder.with_seed_key(key);
    }
    let container = builder.start().await?;
    let state = container
        .exec(["sh", "-c", "cd /state; echo $(cat token seeds); echo dirty >>token"])
        .await?;
    println!("\nstate: {}", state.stdout());
    Ok(())
}

struct Cache(TempDir);

impl Cache {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, launcher: &[&str], variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new("env");
        command.args(launcher).arg(env::current_exe().unwrap());
        command.args(["warm::cache::one_run", "--exact", "--ignored", "--nocapture"]);
        command.env("RIGHTSIZE_CACHE_DIR", self.0.path()).env("RIGHTSIZE_RUN", "process");
        command.env("RIGHTSIZE_TIMINGS", "1").envs(variables.iter().copied());
        command
    }

    /// The token that the set-up made, and the one that the seed made.
    fn run(&self, variables: &[(&str, &str)]) -> [String; 2] {
        outcome(self.command(&[], variables)).0
    }

    /// What a run says of its start.
    fn report(&self, variables: &[(&str, &str)]) -> String {
        outcome(self.command(&[], variables)).1
    }

    fn states(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.0.path().join("warm")).into_iter().flatten();
        let paths = files.map(|file| file.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|it| it == "tar")).collect()
    }
}

fn outcome(mut command: Command) -> ([String; 2], String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{stderr}");
    let state = stdout.lines().find_map(|line| line.strip_prefix("state: ")).unwrap();
    let tokens: Vec<String> = state.split(' ').map(String::from).collect();
    (tokens.try_into().expect("no run sees another's writes"), stderr)
}

#[test]
fn a_seed_is_cached_only_under_a_key() {
    let cache = Cache::new();
    let ([token, seed], [same_token, new_seed]) = (cache.run(&[]), cache.run(&[]));
    assert_eq!(token, same_token);
    assert_ne!(seed, new_seed);
    let keyed = cache.run(&[("SEED_KEY", "v1")]);
    assert_eq!(cache.run(&[("SEED_KEY", "v1")]), keyed);
}

#[test]
fn any_change_gives_a_new_state() {
    let cache = Cache::new();
    let changes = [
        ("SEED_KEY", "v1"),
        ("SEED_KEY", "v2"),
        ("VARIABLE", "x"),
        ("FILE", "x"),
        ("FILE", "y"),
        ("CARGO_MANIFEST_DIR", "/another/project"),
    ];
    let mut tokens =
        changes.map(|change| cache.run(&[("SEED_KEY", "v1"), change])[1].clone()).to_vec();
    tokens.sort();
    tokens.dedup();
    assert_eq!(tokens.len(), changes.len());
}

#[test]
fn runs_that_start_at_once_set_up_once() {
    let cache = Cache::new();
    let runs = thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(|| cache.run(&[("SEED_KEY", "v1")])))
            .map(|run| run.join().unwrap())
    });
    assert!(runs.iter().all(|run| *run == runs[0]), "{runs:?}");
}

#[test]
fn one_variable_turns_it_off() {
    let cache = Cache::new();
    cache.run(&[("RIGHTSIZE_WARM", "off")]);
    assert!(cache.states().is_empty());
    let [cached, _] = cache.run(&[]);
    assert_ne!(cache.run(&[("RIGHTSIZE_WARM", "OFF")])[0], cached);
}

#[test]
fn the_state_used_longest_ago_is_evicted() {
    let cache = Cache::new();
    let run = |variable| {
        cache.run(&[("VARIABLE", variable), ("RIGHTSIZE_WARM_LIMIT_MB", "2")])[0].clone()
    };
    let [a, b, _, _] = ["a", "b", "a", "c"].map(run);
    assert_eq!(cache.states().len(), 2);
    assert_eq!(run("a"), a);
    assert_ne!(run("b"), b);
}

#[test]
fn a_corrupt_state_is_replaced() {
    let cache = Cache::new();
    let [first, _] = cache.run(&[]);
    let path = &cache.states()[0];
    let state = fs::read(path).unwrap();
    let (zeroed, mut flipped) = (vec![0; state.len()], state.clone());
    flipped[state.len() / 2] ^= 1;
    for corrupt in [&state[..state.len() / 2], &state[..512], &[], &zeroed, &flipped] {
        fs::write(path, corrupt).unwrap();
        let [second, _] = cache.run(&[]);
        assert_ne!(second, first);
        assert_eq!(cache.run(&[])[0], second);
    }
}

#[test]
fn a_layer_is_made_only_of_a_whole_state_and_goes_with_it() {
    if !is_under_test("native") {
        return;
    }
    let (cache, layered) = (Cache::new(), [("LAYER", "yes")]);
    let layers = || {
        let store = fs::read_dir(cache.0.path().join("native")).unwrap().next().unwrap().unwrap();
        let ids =
            fs::read_dir(store.path().join("layers")).unwrap().map(|it| it.unwrap().file_name());
        ids.filter(|id| id.to_string_lossy().starts_with("cached-")).collect::<Vec<_>>()
    };
    let [first, _] = cache.run(&layered);
    let mut state = fs::read(&cache.states()[0]).unwrap();
    let middle = state.len() / 2;
    state[middle] ^= 1;
    fs::write(&cache.states()[0], state).unwrap();
    let [second, _] = cache.run(&layered);
    assert!(second != first && layers().is_empty());
    assert_eq!([cache.run(&layered), cache.run(&layered)].map(|[token, _]| token), [&*second; 2]);
    let old_layers = layers();
    assert_eq!(old_layers.len(), 1);

    fs::remove_file(&cache.states()[0]).unwrap();
    let other = [layered[0], ("VARIABLE", "x")];
    assert_eq!(cache.run(&other)[0], cache.run(&other)[0]);
    assert!(layers().len() == 1 && layers() != old_layers);
}

#[test]
fn the_timings_say_whether_a_start_was_warm_or_why_not() {
    let cache = Cache::new();
    let keyed = [("SEED_KEY", "v1")];
    assert_mentions(
        cache.report(&keyed),
        ["`busybox:1.36` started cold: this set-up was not cached yet"],
    );
    assert_mentions(cache.report(&keyed), ["`busybox:1.36` started warm\n"]);
    assert_mentions(
        cache.report(&[("RIGHTSIZE_WARM", "off")]),
        ["started cold: `RIGHTSIZE_WARM` is off"],
    );
}

#[test]
fn the_states_of_the_first_release_are_removed() {
    let cache = Cache::new();
    let old = cache.0.path().join("warm").join("0".repeat(64));
    fs::create_dir(old.parent().unwrap()).unwrap();
    let files = ["tar", "part", "lock"].map(|extension| old.with_extension(extension));
    files.iter().for_each(|file| fs::write(file, [0; 1024]).unwrap());
    cache.run(&[]);
    assert!(!files.iter().any(|file| file.exists()));
}

#[test]
fn a_full_disk_keeps_nothing_and_fails_no_run() {
    if !geteuid().is_root() {
        return skip("only root can mount a small disk");
    }
    let cache = Cache::new();
    let script = r#"warm=$RIGHTSIZE_CACHE_DIR/warm; mkdir "$warm"; mount -t tmpfs -o size=256k none "$warm"
        "$@"; "$@"; test -z "$(find "$warm" -type f -size +1k)""#;
    let (_, report) =
        outcome(cache.command(&["unshare", "--mount", "sh", "-ec", script, "sh"], &[]));
    assert_eq!(report.matches("started cold: its state cannot be written").count(), 2, "{report}");
}

#[test]
fn nothing_is_cached_of_a_container_whose_processes_cannot_be_listed() {
    let cache = Cache::new();
    let hangs = "#!/bin/sh\ncase $2 in *cmdline*) sleep 600;; esac; exec /bin/sh \"$@\"";
    let report = cache.report(&[("SHELL_WRAPPER", hangs), ("RIGHTSIZE_TIMEOUT_SCALE", "0.25")]);
    assert_mentions(report, ["started cold: its processes cannot be listed"]);
    assert!(cache.states().is_empty());
}

#[test]
fn a_run_that_is_stopped_in_its_set_up_is_named_and_not_waited_for() {
    let (cache, keyed) = (Cache::new(), ("SEED_KEY", "v1"));
    let mut stopped = cache.command(&[], &[keyed, ("STOP", "1")]);
    let mut stopped = stopped.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let status = format!("/proc/{}/status", stopped.id());
    eventually(Duration::from_secs(120), || {
        fs::read_to_string(&status)
            .unwrap()
            .contains("(stopped)")
            .then_some(())
            .ok_or("it runs".to_owned())
    });
    let report = cache.report(&[keyed]);
    kill_process(Pid::from_child(&stopped), Signal::CONT).unwrap();
    assert!(stopped.wait().unwrap().success());
    assert_mentions(
        report,
        [&format!("process {} holds the warm state", stopped.id()), "held its state"],
    );
}
