//! What the harness asks of a side: a JSON request on each line of stdin, and a reply on stdout.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Tells a reply from whatever else a library prints.
pub const REPLY: &str = "reply: ";

/// A container, in terms that belong to no library.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub source: Source,
    pub env: Vec<(String, String)>,
    pub command: Option<Vec<String>>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    /// Each file of this machine, and its path in the guest.
    pub files: Vec<(PathBuf, String)>,
    pub ports: Vec<u16>,
    /// Its name on the one network that a side has.
    pub alias: Option<String>,
    /// It is ready once its output has had this plain text this many times.
    pub ready: (String, usize),
    pub reuse: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    Image(String),
    Build {
        context: PathBuf,
        dockerfile: PathBuf,
    },
    Checkpoint(String),
    /// The whole stack of this folder is started, and its service `app` stands for it.
    Compose(PathBuf),
}

impl Default for Source {
    fn default() -> Self {
        Self::Image("busybox:1.36".to_owned())
    }
}

/// All but `Start` are about the container that was started last.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Start(Box<Spec>),
    Exec(Vec<String>),
    Logs,
    Checkpoint(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    /// A name or id that the backend knows.
    pub name: String,
    /// The host port of each guest port.
    pub ports: BTreeMap<u16, u16>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub code: i64,
    pub stdout: String,
    pub stderr: String,
}

/// One library, behind the calls that the harness makes.
#[expect(async_fn_in_trait, reason = "a side is used on one thread")]
pub trait Side {
    type Container;

    async fn start(&self, spec: &Spec) -> Result<(Self::Container, Started)>;

    async fn exec(container: &Self::Container, command: Vec<String>) -> Result<Output>;

    /// Both streams, in any order.
    async fn logs(container: &Self::Container) -> Result<String>;

    async fn checkpoint(_container: &Self::Container, _name: &str) -> Result<()> {
        bail!("this library has no checkpoints")
    }

    async fn stop(container: Self::Container) -> Result<()>;
}

/// Answers requests until stdin ends, then stops the containers.
pub fn serve<S: Side>(side: S) -> Result<()> {
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(async {
        let mut containers = Vec::new();
        for line in io::stdin().lines() {
            let reply = answer(&side, &mut containers, serde_json::from_str(&line?)?).await;
            println!("{REPLY}{}", json!(reply.map_err(|error| format!("{error:#}"))));
        }
        while let Some(container) = containers.pop() {
            S::stop(container).await?;
        }
        Ok(())
    })
}

async fn answer<S: Side>(
    side: &S,
    containers: &mut Vec<S::Container>,
    request: Request,
) -> Result<Value> {
    let last = || containers.last().context("nothing has been started");
    Ok(match request {
        Request::Exec(command) => json!(S::exec(last()?, command).await?),
        Request::Logs => json!(S::logs(last()?).await?),
        Request::Checkpoint(name) => json!(S::checkpoint(last()?, &name).await?),
        Request::Start(spec) => {
            let (container, started) = side.start(&spec).await?;
            containers.push(container);
            json!(started)
        }
    })
}
