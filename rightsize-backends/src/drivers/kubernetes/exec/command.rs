//! Running a command in one of a pod's containers.

use std::fs::File;
use std::future::pending;
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::AttachParams;
use kube::core::Status;
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader, BufWriter};

use crate::drivers::kubernetes::cluster::api::{Api, Kind, answer};
use crate::drivers::kubernetes::cluster::channel::{self, Receiver, Sender};
use crate::drivers::kubernetes::pod::sidecar::NO_WORKLOAD;
use crate::drivers::kubernetes::pod::watch::not_running;
use crate::host::scale_timeout;
use crate::{Captured, Failure, FailureKind, Result, Stream};

pub(crate) const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;

const FILE_BUFFER: usize = 1 << 20;

/// How long after a workload's exit its pod may still call it running.
const STATUS_LAG: Duration = Duration::from_secs(10);

/// Its words travel in a URL, which the cluster may log. A secret belongs in its input.
pub(crate) struct Command {
    pod: String,
    container: &'static str,
    words: Vec<String>,
    input: Option<Box<dyn AsyncRead + Send + Sync + Unpin>>,
    /// Takes the place of the captured stdout.
    output: Option<BufWriter<tokio::fs::File>>,
}

impl Command {
    pub(crate) fn new(
        pod: &str,
        container: &'static str,
        words: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        Self { pod: pod.to_owned(), container, words: Vec::new(), input: None, output: None }
            .args(words)
    }

    pub(crate) fn script(pod: &str, container: &'static str, script: &str) -> Self {
        Self::new(pod, container, ["sh", "-c", script, "sh"])
    }

    pub(crate) fn args(mut self, words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub(crate) fn input(self, input: impl AsyncRead + Send + Sync + Unpin + 'static) -> Self {
        Self { input: Some(Box::new(input)), ..self }
    }

    pub(crate) fn input_file(self, file: File) -> Self {
        self.input(BufReader::with_capacity(FILE_BUFFER, tokio::fs::File::from(file)))
    }

    pub(crate) fn output_file(self, file: File) -> Self {
        Self { output: Some(BufWriter::with_capacity(FILE_BUFFER, file.into())), ..self }
    }
}

impl Api {
    /// Gives the stdout of a command that must succeed.
    pub(crate) async fn check(&self, command: Command) -> Result<Vec<u8>> {
        let mut output = Captured::default();
        let code = self.run(command, &mut output).await?;
        match String::from_utf8_lossy(&output.stderr).trim() {
            _ if code == 0 => Ok(output.stdout),
            "" => Err(Failure::other(format!("the helper exited with code {code}"))),
            complaint => Err(Failure::other(complaint)),
        }
    }

    /// Gives the exit code.
    pub(crate) async fn run(&self, mut command: Command, output: &mut Captured) -> Result<i32> {
        let status = match self.spawn(&command, command.input.is_some()).await {
            Ok(channels) => converse(channels, &mut command, output).await?,
            // The node's own refusals come as the server's errors.
            Err(failure) if failure.kind == FailureKind::Transient => Err(failure),
            Err(failure) => return Err(failure),
        };
        match status.and_then(|status| exit_code(&status, output)) {
            Ok(_) if output.stderr == NO_WORKLOAD.as_bytes() => Err(not_running()),
            Ok(code) => Ok(code),
            // Each runtime has its own words for a container that has ended, so the pod is asked.
            Err(failure) => {
                match tokio::time::timeout(scale_timeout(STATUS_LAG), self.exit(&command.pod)).await
                {
                    Ok(exit) => exit.and(Err(not_running())),
                    Err(_) => Err(failure),
                }
            }
        }
    }

    pub(crate) async fn spawn(
        &self,
        command: &Command,
        has_input: bool,
    ) -> Result<(Sender, Receiver)> {
        let streams = AttachParams::default().container(command.container).stdin(has_input);
        let request = self.requests(Kind::Pod).exec(&command.pod, &command.words, &streams)?;
        let connection = answer(self.client.connect(request)).await?;
        if !connection.supports_stream_close() {
            return Err(Failure::other("this cluster cannot end a command's input")
                .with_hint("use Kubernetes 1.30 or later"));
        }
        Ok(channel::split(connection))
    }
}

/// The outer failure is this machine's, and the inner one the cluster's.
async fn converse(
    (mut sender, mut receiver): (Sender, Receiver),
    Command { input, output: file, .. }: &mut Command,
    output: &mut Captured,
) -> Result<Result<Status>> {
    let feed = async {
        // A command may exit without reading all of its input.
        if let Some(input) = input {
            let _ = sender.send(input).await;
            let _ = sender.finish().await;
        }
        pending().await
    };
    let drain = async {
        while let Some((channel, bytes)) = receiver.next().await {
            match (channel, &mut *file) {
                (STDOUT, Some(file)) => file.write_all(&bytes).await?,
                (STDOUT, None) => output.push(Stream::Stdout, &bytes)?,
                (STDERR, _) => output.push(Stream::Stderr, &bytes)?,
                (STATUS, file) if !bytes.is_empty() => {
                    if let Some(file) = file {
                        file.flush().await?;
                    }
                    return Ok(serde_json::from_slice(&bytes).map_err(Failure::other));
                }
                _ => {}
            }
        }
        Ok(Err(Failure::other("the connection to the cluster dropped before the command ended")))
    };
    tokio::select! { never = feed => never, status = drain => status }
}

fn exit_code(status: &Status, output: &mut Captured) -> Result<i32> {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    if let Some(cause) = causes.find(|cause| cause.reason == "ExitCode") {
        return cause.message.parse().map_err(Failure::other);
    }
    let code = match status.message.split_once("exec: \"") {
        _ if status.is_success() => return Ok(0),
        Some((_, reason)) if reason.contains("permission denied") => 126,
        Some(_) => 127,
        None if status.message.contains("executable file") => 127,
        None => return Err(Failure::other(&status.message)),
    };
    output.push(Stream::Stderr, status.message.as_bytes()).map(|()| code)
}
