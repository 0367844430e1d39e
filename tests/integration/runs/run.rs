//! Starting a runner on some scenarios, and talking to them while it runs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Once;
use std::time::Duration;
use std::{env, thread};

use rustix::process::{self, Pid, Signal};
use tempfile::TempDir;

use crate::support::{backend, eventually, has_program, workspace_root};

/// For what is promised no deadline. It only keeps a hang from lasting.
pub(super) const PATIENCE: Duration = Duration::from_secs(240);

/// As `cargo xtask test` builds. Fewer packages would mean other features, and a second build.
pub(super) const AS_BUILT: [&str; 2] = ["--workspace", "--all-features"];

/// cargo in the checkout, with none of the settings of the run that this test is part of.
pub(super) fn cargo() -> Command {
    outside_this_run(env!("CARGO"))
}

pub(super) fn outside_this_run(program: &str) -> Command {
    // A shell's background job ignores SIGINT, and so would all that it starts.
    let mut command = Command::new("env");
    command.args(["--default-signal=INT", program]).current_dir(workspace_root());
    let is_kept = |name: &str| ["RIGHTSIZE_CACHE_DIR", "RIGHTSIZE_TIMEOUT_SCALE"].contains(&name);
    let prefixes = ["RIGHTSIZE_", "NEXTEST", "RUST_TEST_", "CARGO_PKG_", "CARGO_MANIFEST_"];
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if prefixes.iter().any(|prefix| name.starts_with(prefix)) && !is_kept(&name) {
            command.env_remove(name);
        }
    }
    command.env("RIGHTSIZE_BACKEND", backend()).env("CARGO_TERM_COLOR", "never");
    command.env("RUST_BACKTRACE", "0");
    command
}

/// The output of a command that must succeed.
#[track_caller]
pub(super) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout.into_owned()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Runner {
    Cargo,
    Nextest,
}

impl Runner {
    pub(super) fn all() -> Vec<Self> {
        let nextest = has_program("cargo-nextest").then_some(Self::Nextest);
        [Self::Cargo].into_iter().chain(nextest).collect()
    }

    /// A run of those tests of `binaries` whose names contain one of `filters`.
    pub(super) fn plan(self, binaries: &[&str], filters: &[&str]) -> Plan {
        static BUILD: Once = Once::new();
        BUILD.call_once(|| {
            succeed(cargo().args(["test", "--test=*", "--no-run"]).args(AS_BUILT));
        });
        let mut command = cargo();
        command.args(match self {
            Self::Cargo => ["test", "--quiet"],
            Self::Nextest => ["nextest", "run"],
        });
        command.args(AS_BUILT).arg("--no-fail-fast");
        command.args(binaries.iter().map(|binary| format!("--test={binary}")));
        if self == Self::Cargo {
            command.arg("--");
        }
        command.args(filters);
        Plan { command, cache: rightsize_backends::host::cache_dir().to_owned(), is_alone: false }
    }
}

/// `cargo test` of the one test `name`.
pub(super) fn scenario(binary: &str, name: &str) -> Plan {
    Runner::Cargo.plan(&[binary], &[name, "--exact"])
}

pub(super) struct Plan {
    command: Command,
    cache: PathBuf,
    is_alone: bool,
}

impl Plan {
    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(super) fn arg(mut self, argument: &str) -> Self {
        self.command.arg(argument);
        self
    }

    pub(super) fn threads(self, count: usize) -> Self {
        self.arg(&format!("--test-threads={count}"))
    }

    /// Keeps other tests' runs from sweeping up after this one.
    pub(super) fn cache(self, dir: &TempDir) -> Self {
        Self { cache: dir.path().to_owned(), ..self.env("RIGHTSIZE_CACHE_DIR", dir.path()) }
    }

    /// For a run that overloads the engine, which would make others miss their deadlines.
    pub(super) fn alone(self) -> Self {
        Self { is_alone: true, ..self }
    }

    pub(super) fn start(mut self) -> Run {
        let turn = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("runs.lock")).unwrap();
        if self.is_alone { turn.lock() } else { turn.lock_shared() }.unwrap();
        let dir = TempDir::new().unwrap();
        let output = File::options().append(true).create(true).open(dir.path().join("output"));
        let output = output.unwrap();
        self.command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        let runner = self.command.env("SCENARIO_DIR", dir.path()).process_group(0).spawn().unwrap();
        Run { runner, dir, cache: self.cache, _turn: turn }
    }

    #[track_caller]
    pub(super) fn passes(self) -> Run {
        self.start().passes()
    }

    #[track_caller]
    pub(super) fn fails(self) -> Run {
        self.start().fails()
    }
}

/// A runner in a process group of its own, as a terminal would start it.
pub(super) struct Run {
    runner: Child,
    dir: TempDir,
    cache: PathBuf,
    _turn: File,
}

impl Run {
    pub(super) fn cache(&self) -> &Path {
        &self.cache
    }

    /// Both streams, so far.
    pub(super) fn output(&self) -> String {
        self.notes("output").join("\n")
    }

    pub(super) fn notes(&self, topic: &str) -> Vec<String> {
        let text = fs::read(self.dir.path().join(topic)).unwrap_or_default();
        String::from_utf8_lossy(&text).lines().map(String::from).collect()
    }

    #[track_caller]
    pub(super) fn await_notes(&mut self, topic: &str, count: usize) -> Vec<String> {
        eventually(PATIENCE, || {
            let has_ended = self.runner.try_wait().unwrap().is_some();
            let notes = self.notes(topic);
            if notes.len() >= count {
                return Ok(notes);
            }
            assert!(!has_ended, "the run ended before `{topic}`:\n{}", self.output());
            Err(format!("`{topic}` has only {notes:?}"))
        })
    }

    /// The test process that first notes its id on `topic`.
    #[track_caller]
    pub(super) fn await_process(&mut self, topic: &str) -> Pid {
        Pid::from_raw(self.await_notes(topic, 1)[0].parse().unwrap()).unwrap()
    }

    pub(super) fn note(&self, topic: &str, value: &str) {
        let file = File::options().append(true).create(true).open(self.dir.path().join(topic));
        file.unwrap().write_all(format!("{value}\n").as_bytes()).unwrap();
    }

    pub(super) fn cue(&self, cue: &str) {
        self.note("cue", cue);
    }

    pub(super) fn signal_group(&self, signal: Signal) {
        process::kill_process_group(Pid::from_child(&self.runner), signal).unwrap();
    }

    #[track_caller]
    pub(super) fn passes(mut self) -> Self {
        assert!(self.wait().success(), "the run failed:\n{}", self.output());
        let output = self.output();
        assert!(!output.contains(" 0 passed") || output.contains(" 1 ignored"), "{output}");
        self
    }

    #[track_caller]
    pub(super) fn fails(mut self) -> Self {
        assert!(!self.wait().success(), "the run passed:\n{}", self.output());
        self
    }

    #[track_caller]
    fn wait(&mut self) -> ExitStatus {
        eventually(PATIENCE, || self.runner.try_wait().unwrap().ok_or("it still runs".to_owned()))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the watched run printed:\n{}", self.output());
        }
        if let Ok(None) = self.runner.try_wait() {
            // nextest passes this on to its tests, which have groups of their own.
            self.signal_group(Signal::TERM);
            let _ = self.runner.wait();
        }
    }
}
