//! A library on a backend, run as a process that knows nothing of this user.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fmt, fs, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use parity_protocol::{REPLY, Request, Spec, Started};
use rightsize_backends::host;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::run::{Run, check_interrupt};
use crate::{target_dir, workspace_root};

/// Above every library's own time limit for a start.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Library {
    Ours,
    Rightsize,
    Testcontainers,
    DockerCompose,
}

impl Library {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ours => "ours",
            Self::Rightsize => "rightsize",
            Self::Testcontainers => "testcontainers",
            Self::DockerCompose => "docker-compose",
        }
    }

    pub(crate) fn on_docker(self) -> Side {
        Side { library: self, backend: "docker" }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Side {
    pub(crate) library: Library,
    pub(crate) backend: &'static str,
}

impl fmt::Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.library == Library::Ours { self.backend } else { self.library.name() };
        formatter.write_str(name)
    }
}

pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace_root().join("tests/parity/sides"));
    cargo.env("CARGO_TARGET_DIR", target_dir());
    cargo
}

/// Builds the sides, and gives the directory of their programs.
pub(crate) fn build() -> Result<PathBuf> {
    ensure!(cargo().args(["build", "--locked"]).status()?.success(), "the sides do not build");
    Ok(target_dir().join("debug"))
}

/// A running side. Dropping it kills the process, as a crash would.
pub(crate) struct Session {
    process: Child,
    replies: Receiver<String>,
}

impl Side {
    pub(crate) fn open(self, run: &Run, settings: &[(&str, &str)]) -> Result<Session> {
        let home = run.path(&format!("home-{self}"));
        fs::create_dir_all(home.join("docker"))?;
        // The harness looks at our other backends through this process's cache.
        let cache = if self.backend == "docker" { &run.path("cache") } else { host::cache_dir() };
        let inherited = ["PATH", "MSB_PATH", "MSB_HOME"].map(|it| Some((it, env::var_os(it)?)));
        let mut process = Command::new(run.programs.join(format!("side-{}", self.library.name())))
            .env_clear()
            .envs(inherited.into_iter().flatten())
            .env("HOME", &home)
            .env("DOCKER_CONFIG", home.join("docker"))
            .env("DOCKER_HOST", format!("unix://{}", run.path("docker.sock").display()))
            .env("PARITY_RUN", &run.id)
            .env("RIGHTSIZE_BACKEND", self.backend)
            .env("RIGHTSIZE_CACHE_DIR", cache)
            .envs(settings.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(run.log.stream()?)
            .spawn()
            .with_context(|| format!("cannot start the side `{self}`"))?;
        let stdout = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            let lines = stdout.lines().map_while(Result::ok);
            lines
                .filter_map(|it| Some(it.strip_prefix(REPLY)?.into()))
                .try_for_each(|it| sender.send(it))
        });
        Ok(Session { process, replies })
    }
}

impl Session {
    pub(crate) fn start(&self, spec: &Spec) -> Result<Started> {
        self.ask(&Request::Start(Box::new(spec.clone())))
    }

    pub(crate) fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let mut stdin = self.process.stdin.as_ref().expect("it is open until `close`");
        writeln!(stdin, "{}", serde_json::to_string(request)?)?;
        let reply = self.next_reply()?.context("the side ended without a reply")?;
        serde_json::from_str::<Result<T, String>>(&reply)?.map_err(|error| anyhow!(error))
    }

    /// Lets the side stop its containers in its own way.
    pub(crate) fn close(mut self) -> Result<()> {
        drop(self.process.stdin.take());
        self.next_reply().map(drop)
    }

    fn next_reply(&self) -> Result<Option<String>> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            check_interrupt()?;
            match self.replies.recv_timeout(Duration::from_millis(100)) {
                Err(RecvTimeoutError::Timeout) => {}
                reply => return Ok(reply.ok()),
            }
        }
        bail!("the side said nothing for {PATIENCE:?}")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::run::Log;

    #[test]
    fn every_side_gets_the_same_inputs_and_nothing_of_this_user() {
        let programs = tempfile::tempdir().unwrap();
        let log = Log::create(&programs.path().join("log")).unwrap();
        let run = Run::new(&log, programs.path().to_owned()).unwrap();
        let fixtures = crate::fixtures::prepare(&run).unwrap();
        let heard = [Library::Ours, Library::Rightsize, Library::Testcontainers].map(|library| {
            let program = programs.path().join(format!("side-{}", library.name()));
            symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/recording-side"), program).unwrap();
            for fixture in &fixtures {
                let session = library.on_docker().open(&run, &[]).unwrap();
                fixture.start(&session).unwrap();
                session.close().unwrap();
            }
            let home = run.path(&format!("home-{}", library.on_docker()));
            assert_eq!(home.join("docker").read_dir().unwrap().count(), 0);
            let read = |name: &str| fs::read_to_string(home.join(name)).unwrap();
            (read("requests"), read("variables").replace(home.to_str().unwrap(), "~"))
        });
        assert!(heard.iter().all(|inputs| *inputs == heard[0]), "{heard:#?}");
        let (requests, variables) = &heard[0];
        assert_eq!(
            requests.lines().count(),
            fixtures.iter().map(|it| it.containers.len()).sum::<usize>()
        );
        assert!(variables.contains("DOCKER_CONFIG=~/docker\n") && !variables.contains("CARGO"));
    }
}
