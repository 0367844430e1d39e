use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use parity_protocol::{Output, Side, Source, Spec, Started};

struct DockerCompose;

/// The folder of a project that is up.
struct Project(PathBuf);

impl Project {
    fn run(&self, arguments: impl IntoIterator<Item: AsRef<str>>) -> Result<Output> {
        let mut command = Command::new(env::var("DOCKER_COMPOSE")?);
        command.current_dir(&self.0).env("COMPOSE_PROJECT_NAME", env::var("PARITY_RUN")?);
        let output =
            command.args(arguments.into_iter().map(|it| it.as_ref().to_owned())).output()?;
        Ok(Output {
            code: output.status.code().context("it was killed")?.into(),
            stdout: String::from_utf8(output.stdout)?,
            stderr: String::from_utf8(output.stderr)?,
        })
    }

    /// The output of a command that must succeed.
    fn ask(&self, arguments: &str) -> Result<String> {
        let output = self.run(arguments.split(' '))?;
        ensure!(output.code == 0, "`{arguments}` failed: {}", output.stderr);
        Ok(output.stdout + &output.stderr)
    }
}

impl Side for DockerCompose {
    type Container = Project;

    async fn start(&self, spec: &Spec) -> Result<(Project, Started)> {
        let Source::Compose(folder) = &spec.source else { bail!("it only runs Compose files") };
        let (project, mut ports) = (Project(folder.clone()), BTreeMap::new());
        project.ask("up --wait")?;
        for &port in &spec.ports {
            let address = project.ask(&format!("port app {port}"))?;
            ports.insert(port, address.trim().rsplit(':').next().unwrap_or_default().parse()?);
        }
        let name = project.ask("ps --quiet app")?.trim().to_owned();
        Ok((project, Started { name, ports }))
    }

    async fn exec(project: &Project, command: Vec<String>) -> Result<Output> {
        project.run(["exec", "-T", "app"].map(String::from).into_iter().chain(command))
    }

    async fn logs(project: &Project) -> Result<String> {
        project.ask("logs --no-log-prefix --no-color app")
    }

    async fn stop(project: Project) -> Result<()> {
        project.ask("down --volumes --timeout 0").map(drop)
    }
}

fn main() -> Result<()> {
    parity_protocol::serve(DockerCompose)
}
