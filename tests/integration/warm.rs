//! Warm starts across runs. Each test has a cache of its own, and runs [`one_run`] as its runs.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use rightsize::{BoxError, Container, Wait};
use tempfile::TempDir;

use crate::support::BUSYBOX;

/// Sets up 1 MB of state and a random token unless they are there, as a database's image would.
const SERVER: &str = "
    trap exit TERM
    if [ ! -e /state/token ]; then
        mkdir -p /state; cat /proc/sys/kernel/random/uuid >/state/token
        head -c 1000000 /dev/zero >/state/data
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
            container.exec(["sh", "-c", "cat /proc/sys/kernel/random/uuid >>/state/seeds"]).await?;
            Ok(())
        });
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

    /// The token that the set-up made, and the one that the seed made.
    fn run(&self, variables: &[(&str, &str)]) -> [String; 2] {
        let output = Command::new(env::current_exe().unwrap())
            .args(["warm::one_run", "--exact", "--ignored", "--nocapture"])
            .env("RIGHTSIZE_CACHE_DIR", self.0.path())
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let stdout = String::from_utf8(output.stdout).unwrap();
        let state = stdout.lines().find_map(|line| line.strip_prefix("state: ")).unwrap();
        let tokens: Vec<String> = state.split(' ').map(String::from).collect();
        tokens.try_into().expect("no run sees another's writes")
    }

    fn states(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.0.path().join("warm")).into_iter().flatten();
        let paths = files.map(|file| file.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|it| it == "tar")).collect()
    }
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
    let changes =
        [("SEED_KEY", "v1"), ("SEED_KEY", "v2"), ("VARIABLE", "x"), ("FILE", "x"), ("FILE", "y")];
    let mut tokens = changes.map(|change| cache.run(&[change])[0].clone()).to_vec();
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
    for corrupt in [&state[..state.len() / 2], &[]] {
        fs::write(path, corrupt).unwrap();
        let [second, _] = cache.run(&[]);
        assert_ne!(second, first);
        assert_eq!(cache.run(&[])[0], second);
    }
}
