//! The Postgres server of the peers that do not start their own, tuned for speed.

use std::fs::{self, File};
use std::process::{self, Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::runner::BALLAST;
use super::{Bench, directory};
use crate::shell;

const OPTIONS: &str = "--rm --interactive --publish=127.0.0.1::5432 \
    --tmpfs=/var/lib/postgresql/data --env=POSTGRES_HOST_AUTH_METHOD=trust --entrypoint=sh";

/// The container ends with its input, so it is removed even if the benchmark is killed.
const SCRIPT: &str = "docker-entrypoint.sh postgres \
    -cfsync=off -csynchronous_commit=off -cfull_page_writes=off & read -r line";

pub(super) struct Server {
    docker_run: Child,
    name: String,
    url: String,
}

impl Server {
    /// It has a template `wide_N` of the wide schema for each ballast of N megabytes.
    pub(super) fn start(bench: &Bench, ballasts: &[&str]) -> Result<Self> {
        let name = format!("rightsize-bench-server-{}", process::id());
        let mut command = Command::new("docker");
        command.args(["run", "--name", &name]).args(OPTIONS.split(' '));
        command.args(["postgres:15-alpine", "-c", SCRIPT]).stdin(Stdio::piped());
        let log = directory().join("server.log");
        let file = File::create(&log)?;
        let docker_run = command.stdout(file.try_clone()?).stderr(file).spawn()?;
        let mut server = Self { docker_run, name, url: String::new() };
        server.wait().with_context(|| format!("the peers' server logs to `{}`", log.display()))?;
        for ballast in ballasts {
            server.make_template(bench, ballast)?;
        }
        let address = shell::output(Command::new("docker").args(["port", &server.name, "5432"]))?;
        server.url = format!("postgres://postgres@{}/postgres", address.trim());
        Ok(server)
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// Over TCP, on which the image's first server does not listen.
    fn wait(&self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            match shell::output(self.psql().arg("--command=select 1")) {
                Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(200)),
                outcome => return outcome.map(drop),
            }
        }
    }

    fn make_template(&self, bench: &Bench, ballast: &str) -> Result<()> {
        let schema =
            shell::output(bench.programs.command("wide_schema", "")?.env(BALLAST, ballast))?;
        let (name, path) = (format!("wide_{ballast}"), directory().join("template.sql"));
        // Autovacuum would otherwise get in the way of the first copies.
        let script = format!("create database {name};\n\\connect {name}\n{schema}vacuum analyze;");
        fs::write(&path, script)?;
        shell::output(self.psql().stdin(File::open(path)?)).map(drop)
    }

    fn psql(&self) -> Command {
        let mut command = Command::new("docker");
        command.args(["exec", "--interactive", &self.name, "psql", "--quiet"]);
        command.args(["--host=127.0.0.1", "--username=postgres", "--set=ON_ERROR_STOP=1"]);
        command
    }
}

impl Drop for Server {
    /// Waiting closes its input.
    fn drop(&mut self) {
        let _ = self.docker_run.wait();
    }
}
