//! The process that serves a test process's published ports.
//!
//! A shared, reused or kept container must go on answering at its ports after the process that
//! started it has ended. So the relay is this program run again, and stays as long as its pods do.
//! It answers each line of its input, a [`Request`], with a line that holds a `Result`.

use std::collections::HashMap;
use std::io;
use std::process::{self, Stdio};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;

use super::forward::Publication;
use crate::drivers::kubernetes::cluster::api::Api;
use crate::drivers::kubernetes::cluster::connection;
use crate::drivers::kubernetes::cluster::settings::{PREFIX, Settings};
use crate::host::{self, detached};
use crate::{ContainerSpec, Failure, Port, Result};

/// Its presence makes this program a relay.
const MARK: &str = "__RIGHTSIZE_KUBERNETES_RELAY";

#[derive(Serialize, Deserialize)]
enum Request {
    Publish { pod: String, ports: Vec<Port> },
    Withdraw { pod: String },
}

/// This process's relay, which starts with the first port.
pub(crate) struct Relay {
    context: Option<String>,
    namespace: String,
    pipes: Mutex<Option<Pipes>>,
}

struct Pipes(ChildStdin, Lines<BufReader<ChildStdout>>);

impl Relay {
    pub(crate) fn new(context: Option<String>, namespace: String) -> Self {
        Self { context, namespace, pipes: Mutex::default() }
    }

    pub(crate) async fn publish(&self, spec: &ContainerSpec) -> Result<()> {
        if spec.ports.is_empty() {
            return Ok(());
        }
        let lost =
            |error| Failure::other(format!("the process that forwards ports failed: {error}"));
        let mut idle = self.pipes.lock().await;
        let mut pipes = idle.take().map_or_else(|| self.spawn(), Ok).map_err(lost)?;
        let request = Request::Publish { pod: spec.name.clone(), ports: spec.ports.clone() };
        let outcome = pipes.ask(&request).await.map_err(lost)?;
        *idle = Some(pipes);
        outcome
    }

    pub(crate) async fn withdraw(&self, pod: &str) {
        if let Some(pipes) = &mut *self.pipes.lock().await {
            // A relay that has died holds no port.
            let _ = pipes.ask(&Request::Withdraw { pod: pod.to_owned() }).await;
        }
    }

    fn spawn(&self) -> io::Result<Pipes> {
        let mut command = detached::command("rightsize-relay");
        command.env(MARK, "1").env("RIGHTSIZE_CACHE_DIR", host::cache_dir());
        // The kubeconfig's current context may have changed since we read it.
        command.env(format!("{PREFIX}CONTEXT"), self.context.as_deref().unwrap_or_default());
        command.env(format!("{PREFIX}NAMESPACE"), &self.namespace);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // It ends after this process, so there is nothing to wait for.
        let process::Child { stdin, stdout, .. } = command.spawn()?;
        let (stdin, stdout) = stdin.zip(stdout).expect("both are piped");
        let answers = BufReader::new(ChildStdout::from_std(stdout)?).lines();
        Ok(Pipes(ChildStdin::from_std(stdin)?, answers))
    }
}

impl Pipes {
    async fn ask(&mut self, request: &Request) -> io::Result<Result<()>> {
        self.0.write_all(format!("{}\n", json!(request)).as_bytes()).await?;
        Ok(serde_json::from_str(&self.1.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?)?)
    }
}

ctor::declarative::ctor! {
    // SAFETY: it uses nothing that `main` or another constructor sets up.
    #[ctor(unsafe, priority = 0)]
    fn become_relay() {
        // SAFETY: this is before `main`.
        if unsafe { detached::take_task(MARK) }.is_some() {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            detached::exit(runtime.map(|runtime| runtime.block_on(main())).is_err().into());
        }
    }
}

async fn main() {
    let api = async { connection::open(&Settings::from_env()?).await.map(|it| it.api) }.await;
    let mut published = HashMap::new();
    while let Some(request) = host::blocking(read_request).await {
        let outcome = obey(request, &api, &mut published).await;
        // If the parent has died meanwhile, the next read says so.
        let _ = io::Write::write_all(&mut io::stdout(), format!("{}\n", json!(outcome)).as_bytes());
    }
    let Ok(api) = &api else { return };
    let outlive = async |(pod, publication): (String, Publication)| {
        let _gone = api.watch(&pod, |_| None::<()>).await;
        publication.close().await;
    };
    join_all(published.into_iter().map(outlive)).await;
}

fn read_request() -> Option<Request> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}

async fn obey(
    request: Request,
    api: &Result<Api>,
    published: &mut HashMap<String, Publication>,
) -> Result<()> {
    let ended = match request {
        Request::Publish { pod, ports } => {
            let publication = Publication::open(&api.clone()?, &pod, &ports).await?;
            publication.and_then(|publication| published.insert(pod, publication))
        }
        Request::Withdraw { pod } => published.remove(&pod),
    };
    if let Some(publication) = ended {
        publication.close().await;
    }
    Ok(())
}
