//! Test runs for the command to look at. Each is this binary, running one of the ignored tests.

use std::env;
use std::io::{self, BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use rightsize::{Checkpoint, Container, ContainerBuilder, Network, Wait};

use super::support::{Cache, Expect};
use crate::support::{BUSYBOX, unique};

const ARGUMENT: &str = "RUN_ARGUMENT";
const IMAGE: &str = "RUN_IMAGE";
const ANSWER: &str = "answer: ";

impl Cache {
    pub(super) fn run(&self, test: &str, argument: &str) -> Command {
        let mut command = self.program(env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "--nocapture", &format!("cli::runs::{test}")]);
        command.env("RIGHTSIZE_RUN", "process").env(ARGUMENT, argument).stdin(Stdio::null());
        command
    }

    /// Starts a run whose container runs `script` and then stays up.
    pub(super) fn hold(&self, script: &str) -> Holder {
        Holder::start(&mut self.run("hold", script))
    }

    /// Leaves a container by `RIGHTSIZE_KEEP`, and gives its name.
    pub(super) fn keep_failed(&self, script: &str) -> String {
        answer(&self.run("fail", script).env("RIGHTSIZE_KEEP", "failed").output().unwrap().stdout)
    }

    /// Leaves a container for reuse, and gives its name.
    pub(super) fn reuse(&self) -> String {
        let script = format!("echo {}", unique("reused"));
        self.run("reuse", &script).env("RIGHTSIZE_REUSE", "1").answer()
    }

    /// What `/tmp/marker` holds in an image.
    pub(super) fn marker_of(&self, image: &str) -> Command {
        let mut command = self.run("show_marker", "");
        command.env(IMAGE, image);
        command
    }
}

pub(super) trait Answer {
    fn answer(&mut self) -> String;
}

impl Answer for Command {
    #[track_caller]
    fn answer(&mut self) -> String {
        answer(self.succeeds().as_bytes())
    }
}

#[track_caller]
fn answer(stdout: &[u8]) -> String {
    let stdout = String::from_utf8_lossy(stdout);
    let answer = stdout.lines().find_map(|line| Some(line.split_once(ANSWER)?.1));
    answer.unwrap_or_else(|| panic!("the run gave no answer:\n{stdout}")).to_owned()
}

/// A live run with one container. It ends on drop.
pub(super) struct Holder {
    pub(super) process: Child,
    pub(super) container: String,
    stdout: Lines<BufReader<ChildStdout>>,
}

impl Holder {
    pub(super) fn start(run: &mut Command) -> Self {
        let mut process = run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut holder = Self { process, container: String::new(), stdout };
        holder.container = holder.hear();
        holder
    }

    /// Has the run do something to its container: `pause`, `halt`, or a script to execute.
    pub(super) fn order(&mut self, order: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{order}").unwrap();
        self.hear();
    }

    fn hear(&mut self) -> String {
        let answer = |line: io::Result<String>| Some(line.ok()?.split_once(ANSWER)?.1.to_owned());
        self.stdout.find_map(answer).expect("the run ended early")
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.process.wait();
    }
}

fn argument() -> String {
    env::var(ARGUMENT).expect("another test starts this one")
}

fn shell(script: &str) -> ContainerBuilder {
    let idle = "trap 'exit 0' TERM; touch /ready; until [ -e /end ]; do sleep 0.05; done";
    Container::builder(env::var(IMAGE).unwrap_or(BUSYBOX.to_owned()))
        .with_command(["sh", "-c", &format!("{script}\n{idle}; echo goodbye")])
        .waiting_for(Wait::for_command(["test", "-e", "/ready"]))
}

rightsize::containers! {
    Scripted: Container = shell(&argument());
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn hold() -> anyhow::Result<()> {
    let container = shell(&argument()).with_network(&Network::new()).start().await?;
    println!("{ANSWER}{}", container.name());
    for order in io::stdin().lines() {
        match &*order? {
            "pause" => container.pause().await?,
            "halt" => container.halt().await?,
            script => drop(container.exec(["sh", "-c", script]).await?),
        }
        println!("{ANSWER}done");
    }
    Ok(())
}

#[rightsize::test]
#[ignore = "a run for other tests"]
fn fail(container: &Scripted) {
    println!("{ANSWER}{}", container.name());
    panic!("on purpose");
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn reuse() -> anyhow::Result<()> {
    println!("{ANSWER}{}", shell(&argument()).with_reuse().start().await?.name());
    Ok(())
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn capture() -> anyhow::Result<()> {
    let container = shell("").with_copy_content(argument(), "/tmp/marker").start().await?;
    println!("{ANSWER}{}", container.checkpoint_named(&argument()).await?.reference());
    Ok(())
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn restore() -> anyhow::Result<()> {
    let checkpoint = Checkpoint::find(&argument()).await?.expect("the checkpoint exists");
    print_marker(Container::builder_from(&checkpoint)).await
}

#[rightsize::test]
#[ignore = "a run for other tests"]
async fn show_marker() -> anyhow::Result<()> {
    print_marker(shell("")).await
}

async fn print_marker(builder: ContainerBuilder) -> anyhow::Result<()> {
    println!("{ANSWER}{}", builder.start().await?.exec(["cat", "/tmp/marker"]).await?.stdout());
    Ok(())
}
