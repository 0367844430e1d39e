//! How a scenario talks to the test that watches it: notes go out and cues come in, as files in the
//! directory `SCENARIO_DIR`.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use rightsize::{BoxError, Container, ContainerBuilder, Wait};

const PATIENCE: Duration = Duration::from_secs(300);

pub const BUSYBOX: &str = "busybox:1.36";

fn directory() -> PathBuf {
    env::var_os("SCENARIO_DIR").expect("scenarios are run by `tests/integration/runs`").into()
}

/// Adds `value` to the notes on `topic`.
pub fn note(topic: &str, value: impl Display) {
    let file = File::options().append(true).create(true).open(directory().join(topic));
    file.and_then(|mut file| file.write_all(format!("{value}\n").as_bytes())).unwrap();
}

/// What all the run's processes, and the watcher, have noted on `topic`.
pub fn notes(topic: &str) -> Vec<String> {
    let text = fs::read_to_string(directory().join(topic)).unwrap_or_default();
    text.lines().map(String::from).collect()
}

/// Blocks until there are `count` notes on `topic`, and gives the last.
pub fn await_notes(topic: &str, count: usize) -> String {
    let began = Instant::now();
    loop {
        if let Some(note) = notes(topic).into_iter().nth(count - 1) {
            return note;
        }
        assert!(directory().exists(), "the watcher has left");
        assert!(began.elapsed() < PATIENCE, "note {count} on `{topic}` never came");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Blocks until the watcher says how to go on.
pub fn cue() -> String {
    await_notes("cue", 1)
}

/// A container that runs `script` and then idles. It is ready when the script has ended.
pub fn script(script: &str) -> ContainerBuilder {
    Container::builder(BUSYBOX)
        .with_command(["sh", "-c", &format!("{script}\necho done\nexec sleep 3600")])
        .waiting_for(Wait::for_log_message("^done$"))
}

/// A container that writes to both streams and exits with 3, while it is awaited.
pub fn crashing() -> ContainerBuilder {
    script("echo reading the settings; echo no licence found >&2; exit 3")
}

/// The output of a shell command in `container`, which must succeed.
pub async fn shell(container: &Container, command: &str) -> Result<String, BoxError> {
    let output = container.exec(["sh", "-c", command]).await?;
    assert_eq!(output.exit_code(), 0, "`{command}`: {}", output.stderr());
    Ok(output.stdout().trim_end().to_owned())
}
