//! Other processes. Settings are read once per process, and some cases need a process to die.
//!
//! A child is this test binary, running the same case from its top. So a case declares its
//! children before it does anything else: the one that a process was started as takes over there,
//! and leaves the case through `?` with [`Finished`].

use std::any::TypeId;
use std::cell::Cell;
use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::{env, mem};

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{ChildStdout, Command};

use super::{Outcome, busybox_archive};
use crate::host;

const ROLE: &str = "RIGHTSIZE_CONTRACT_ROLE";
const ARGUMENT: &str = "RIGHTSIZE_CONTRACT_ARGUMENT";
const PRIVATE_BUSYBOX: &str = "RIGHTSIZE_CONTRACT_BUSYBOX";
const MESSAGE: &str = "[to the parent] ";

thread_local! {
    /// The running case's name as the test harness knows it.
    pub(in crate::contract) static CURRENT_TEST: Cell<&'static str> = const { Cell::new("") };
}

/// Not a failure: this process has done its part of the case.
#[derive(Debug)]
pub(in crate::contract) struct Finished;

impl Display for Finished {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("finished")
    }
}

impl std::error::Error for Finished {}

/// Something to run in another process.
#[derive(Clone)]
pub(in crate::contract) struct Program {
    test: String,
    env: Vec<(&'static str, std::ffi::OsString)>,
}

impl Program {
    /// Declares `main` as a child of the running case.
    pub(in crate::contract) async fn declare<F>(main: F) -> Outcome<Self>
    where
        F: AsyncFnOnce() -> Outcome + 'static,
    {
        let role = format!("{:?}", TypeId::of::<F>());
        if env::var(ROLE).is_ok_and(|ours| ours == role) {
            main().await?;
            return Err(Finished.into());
        }
        Ok(Self::test(CURRENT_TEST.get()).env(ROLE, role))
    }

    /// Another test of the suite, named by its path from the suite's root.
    pub(in crate::contract) fn sibling(name: &str) -> Self {
        let mut path: Vec<_> = CURRENT_TEST.get().split("::").collect();
        path.splice(path.len() - 2.., [name]);
        Self::test(&path.join("::"))
    }

    fn test(name: &str) -> Self {
        Self { test: name.to_owned(), env: Vec::new() }
    }

    pub(in crate::contract) fn env(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut program = self.clone();
        program.env.push((name, value.as_ref().to_owned()));
        program
    }

    /// Sets what the child gets from [`argument`].
    pub(in crate::contract) fn with(&self, argument: impl AsRef<OsStr>) -> Self {
        self.env(ARGUMENT, argument)
    }

    pub(in crate::contract) fn spawn(&self) -> Outcome<Child> {
        let stderr = tempfile::tempfile()?;
        let mut command = Command::new(env::current_exe()?);
        command.args([&self.test, "--exact", "--include-ignored", "--nocapture"]);
        // Whoever runs the suite may have set these for their own tests.
        for name in ["RIGHTSIZE_REUSE", "RIGHTSIZE_REAPER", "RIGHTSIZE_KEEP", "RIGHTSIZE_TIMINGS"] {
            command.env_remove(name);
        }
        // Otherwise the child would belong to this run, which has not ended.
        command.env("RIGHTSIZE_RUN", "process");
        command.envs(self.env.iter().cloned()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
        let mut process = command.spawn()?;
        let stdout = BufReader::new(process.stdout.take().expect("stdout is piped")).lines();
        Ok(Child { process, stdout, stderr })
    }

    /// Runs to an end that must be a success.
    pub(in crate::contract) async fn run(&self) -> Outcome<Report> {
        self.spawn()?.finish().await?.passed()
    }
}

/// A running [`Program`], killed on drop.
pub(in crate::contract) struct Child {
    process: tokio::process::Child,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: File,
}

/// What a [`Program`] did.
pub(in crate::contract) struct Report {
    pub status: ExitStatus,
    /// What it [told](tell) and nobody had heard yet.
    pub told: Vec<String>,
    pub output: String,
}

impl Child {
    pub(in crate::contract) fn pid(&self) -> u32 {
        self.process.id().expect("only `finish` reaps the child")
    }

    /// The next thing that the child [tells](tell).
    pub(in crate::contract) async fn hear(&mut self) -> Outcome<String> {
        while let Some(line) = self.stdout.next_line().await? {
            if let Some((_, message)) = line.split_once(MESSAGE) {
                return Ok(message.to_owned());
            }
        }
        Err(format!("the child ended early:\n{}", self.stderr()?).into())
    }

    /// Releases the child from [`linger`] and waits for its end.
    pub(in crate::contract) async fn finish(mut self) -> Outcome<Report> {
        drop(self.process.stdin.take());
        let (mut told, mut output) = (Vec::new(), String::new());
        while let Some(line) = self.stdout.next_line().await? {
            match line.split_once(MESSAGE) {
                Some((_, message)) => told.push(message.to_owned()),
                None => output.extend([&line, "\n"]),
            }
        }
        let status = self.process.wait().await?;
        Ok(Report { status, told, output: output + &self.stderr()? })
    }

    fn stderr(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.stderr.rewind()?;
        self.stderr.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Report {
    pub(in crate::contract) fn passed(self) -> Outcome<Self> {
        // A harness that finds no such test succeeds too.
        if self.status.success() && self.output.contains(" 1 passed;") {
            return Ok(self);
        }
        Err(format!("the child ended with {}:\n{}", self.status, self.output).into())
    }
}

/// In a child: what was given to [`Program::with`].
pub(in crate::contract) fn argument() -> String {
    env::var(ARGUMENT).unwrap_or_default()
}

/// In a child: sends one line to the parent.
pub(in crate::contract) fn tell(message: impl Display) {
    println!("{MESSAGE}{message}");
}

/// In a child: stays alive until the parent lets go, and never drops `held`, as if it were in a
/// static.
pub(in crate::contract) fn linger<T>(held: T) -> Outcome {
    mem::forget(held);
    await_release()
}

/// In a child: blocks until the parent calls [`Child::finish`].
pub(in crate::contract) fn await_release() -> Outcome {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

/// Runs the rest of the case in a process of its own, with these variables.
pub(in crate::contract) async fn rerun<const N: usize>(
    variables: [(&'static str, &OsStr); N],
) -> Outcome {
    if env::var_os(ROLE).is_some() {
        return Ok(());
    }
    let case = Program::test(CURRENT_TEST.get()).env(ROLE, "rerun");
    variables.iter().fold(case, |case, (name, value)| case.env(name, value)).run().await?;
    Err(Finished.into())
}

/// Runs the rest of the case where no other case has containers.
pub(in crate::contract) async fn rerun_alone() -> Outcome {
    rerun([]).await
}

/// Runs the rest of the case with a cache of its own, out of reach of other runs' sweeps.
pub(in crate::contract) async fn rerun_with_private_cache() -> Outcome {
    if env::var_os(ROLE).is_some() {
        return super::backend::connect().await;
    }
    std::fs::create_dir_all(host::cache_dir())?;
    let cache = tempfile::Builder::new().prefix("contract-").tempdir_in(host::cache_dir())?;
    // A backend may keep its images in the cache, and have nowhere to fetch them from again.
    let busybox = cache.path().join("busybox.tar");
    busybox_archive(&busybox, serde_json::json!({})).await?;
    rerun([("RIGHTSIZE_CACHE_DIR", cache.path().as_ref()), (PRIVATE_BUSYBOX, busybox.as_ref())])
        .await
}

pub(super) fn private_busybox() -> Option<PathBuf> {
    env::var_os(PRIVATE_BUSYBOX).map(PathBuf::from)
}
