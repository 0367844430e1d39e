//! Processes in the guest. Each leads a process group, which is killed when its connection closes.

use std::io::{self, ErrorKind};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Agent, Data, Sender, not_running};
use crate::oci::config::Config;
use crate::{Failure, FailureKind, Result, Stream};

/// What each piece of output counts against the sender's allowance, beyond its bytes.
const OUTPUT_OVERHEAD: u64 = 256;
/// As in Docker. The guest's own default is 1024.
const OPEN_FILES: u64 = 1 << 20;
/// The least for which the kernel writes a core file, whose name is all that is wanted of it.
const CORE_SIZE: u64 = 4096;

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Limits {
    input_limit: usize,
    stdin_chunk_size: usize,
}

#[derive(Serialize)]
pub(crate) struct Command {
    cmd: String,
    args: Vec<String>,
    /// The last of a name wins.
    pub(crate) env: Vec<String>,
    pub(crate) cwd: String,
    pub(crate) user: String,
    rlimits: [Rlimit; 2],
}

#[derive(Serialize)]
struct Rlimit {
    resource: &'static str,
    soft: u64,
    hard: u64,
}

/// Why a command did not start.
#[derive(Deserialize)]
pub(crate) struct Refusal {
    kind: String,
    pub(crate) message: String,
}

pub(crate) struct Process {
    agent: Agent,
    pub(crate) id: u32,
}

pub(crate) enum Ending {
    Exited(i32),
    /// The agent does not say by which signal.
    Killed,
}

pub(crate) struct Signaller(Sender);

impl Command {
    /// `None` if there are no words.
    pub(crate) fn new(container: &str, config: &Config, words: &[String]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let variables = [("HOSTNAME", container)].into_iter().chain(config.variables());
        let limit = |resource, most| Rlimit { resource, soft: most, hard: most };
        Some(Self {
            cmd: program.clone(),
            args: arguments.to_vec(),
            env: variables.map(|(name, value)| format!("{name}={value}")).collect(),
            cwd: config.workdir().to_owned(),
            user: config.user.clone(),
            rlimits: [limit("nofile", OPEN_FILES), limit("core", CORE_SIZE)],
        })
    }
}

impl Refusal {
    /// What a shell would exit with.
    pub(crate) fn code(&self) -> i32 {
        if self.kind == "not_found" { 127 } else { 126 }
    }
}

impl Agent {
    pub(crate) fn spawn(mut self, command: &Command) -> Result<Result<Process, Refusal>> {
        #[derive(Deserialize)]
        struct Started {
            pid: u32,
        }
        self.request("core.exec.request", command).map_err(explain)?;
        let message = self.receive().map_err(explain)?;
        match &*message.kind {
            "core.exec.started" => {
                Ok(Ok(Process { agent: self, id: message.parse::<Started>()?.pid }))
            }
            "core.exec.failed" => Ok(Err(message.parse()?)),
            // As it is during a checkpoint, after which rightsize runs the command again.
            _ if message.unexpected().to_string().contains("is paused") => Err(not_running()),
            _ => Err(message.unexpected().into()),
        }
    }
}

impl Process {
    pub(crate) fn signaller(&self) -> Signaller {
        Signaller(self.agent.sender.clone())
    }

    /// Gives the process its input, and passes its output on until it has ended and that is closed.
    pub(crate) fn finish(
        mut self,
        input: &[u8],
        deadline: Option<Instant>,
        mut output: impl FnMut(Stream, &[u8]) -> Result<()>,
    ) -> Result<Ending> {
        #[derive(Deserialize)]
        struct Progress {
            consumed: usize,
        }
        #[derive(Deserialize)]
        struct Exited {
            code: i32,
        }
        let Limits { input_limit, stdin_chunk_size } = self.agent.limits;
        // An empty piece ends the input.
        let mut pieces = input.chunks(stdin_chunk_size.max(1)).chain([&[][..]]).peekable();
        let (mut sent, mut consumed, mut received, mut confirmed) = (0, 0, 0, 0);
        loop {
            let sender = &self.agent.sender;
            while let Some(data) = pieces.next_if(|it| sent + it.len() <= consumed + input_limit) {
                sender.send("core.exec.stdin", &Data { data }).map_err(explain)?;
                sent += data.len();
            }
            // Only before a wait, so that one message confirms all that came at once.
            if received > confirmed && self.agent.reader.buffer().is_empty() {
                let progress = json!({ "consumed": received });
                sender.send("core.exec.output.ack", &progress).map_err(explain)?;
                confirmed = received;
            }
            let message = self.await_until(deadline).and_then(Agent::receive).map_err(explain)?;
            let stream = match &*message.kind {
                "core.exec.stdout" => Stream::Stdout,
                "core.exec.stderr" => Stream::Stderr,
                "core.exec.stdin.ack" => {
                    consumed = message.parse::<Progress>()?.consumed.min(sent);
                    continue;
                }
                // It has closed its input, as it may.
                "core.exec.stdin.error" => continue,
                "core.exec.exited" => {
                    let Exited { code } = message.parse()?;
                    return Ok(if code < 0 { Ending::Killed } else { Ending::Exited(code) });
                }
                _ => return Err(message.unexpected().into()),
            };
            let data = message.data()?;
            output(stream, data)?;
            received += data.len() as u64 + OUTPUT_OVERHEAD;
        }
    }

    fn await_until(&mut self, deadline: Option<Instant>) -> io::Result<&mut Agent> {
        if let Some(deadline) = deadline {
            let left = deadline.checked_duration_since(Instant::now()).filter(|it| !it.is_zero());
            self.agent
                .reader
                .get_ref()
                .set_read_timeout(Some(left.ok_or(ErrorKind::WouldBlock)?))?;
        }
        Ok(&mut self.agent)
    }
}

impl Signaller {
    /// Signals the process's whole group.
    pub(crate) fn send(&self, signal: i32) -> Result<()> {
        self.0.send("core.exec.signal", &json!({ "signal": signal })).map_err(explain)
    }
}

fn explain(error: io::Error) -> Failure {
    match error.kind() {
        ErrorKind::WouldBlock => Failure::new(FailureKind::TimedOut, "the command timed out"),
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
            not_running()
        }
        _ => error.into(),
    }
}
