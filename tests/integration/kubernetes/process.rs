//! Other processes. Settings are read once per process, and some tests need one to end.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::{env, thread};

use super::Outcome;
use super::cluster::Namespace;

pub(super) const IS_CHILD: &str = "KUBERNETES_TEST_CHILD";
const MESSAGE: &str = "[to the parent] ";

/// A test of this binary, to be run in another process.
pub(super) struct Program(Command);

impl Program {
    /// The calling test again, which then runs `main` and gets `None`.
    pub(super) fn of(main: impl Future<Output = Outcome>) -> Option<Self> {
        if env::var_os(IS_CHILD).is_some() {
            rightsize::block_on(main).unwrap();
            return None;
        }
        Some(Self::test(&current_test()))
    }

    pub(super) fn test(name: &str) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([name, "--exact", "--include-ignored", "--nocapture"]).env(IS_CHILD, "1");
        Self(command)
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub(super) fn within(self, namespace: &Namespace) -> Self {
        self.env("RIGHTSIZE_KUBERNETES_NAMESPACE", &namespace.0)
    }

    /// Runs to an end that must be a success, and gives its stderr.
    #[track_caller]
    pub(super) fn passes(mut self) -> String {
        let output = self.0.output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(stdout.contains(" 1 passed;"), "{stdout}{stderr}");
        stderr.into_owned()
    }

    pub(super) fn spawn(mut self) -> Child {
        let mut process = self.0.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Child { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }
}

pub(super) fn current_test() -> String {
    thread::current().name().expect("the harness names its threads").to_owned()
}

/// A running [`Program`], killed on drop.
pub(super) struct Child {
    process: std::process::Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Child {
    /// The next thing that it [tells](tell).
    pub(super) fn hear(&mut self) -> String {
        let message = |line: io::Result<String>| Some(line.ok()?.split_once(MESSAGE)?.1.to_owned());
        self.lines.find_map(message).expect("the child has ended early")
    }

    pub(super) fn ask(&mut self, question: &str) -> String {
        writeln!(self.process.stdin.as_ref().unwrap(), "{question}").unwrap();
        self.hear()
    }

    /// Ends its input, and waits for its success.
    pub(super) fn finish(mut self) {
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In a child: sends one line to the parent.
pub(super) fn tell(message: impl std::fmt::Display) {
    println!("{MESSAGE}{message}");
}
