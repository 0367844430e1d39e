//! `rightsize exec`.

use std::io::{self, BufRead, IsTerminal, Read};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use rightsize_backends::{Captured, ExecSpec, FailureKind, Stream};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::{Outcome, backends, exit_code, records, write};
use crate::Error;
use crate::host::{self, runtime};

/// A backend takes a command's input whole, before it starts. So a pipe that a CI job or an editor has
/// left open, and never writes to, would hold the command up for good.
const INPUT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub(super) struct Request {
    pub(super) container: String,
    pub(super) command: Vec<String>,
    pub(super) awaits_input: bool,
}

pub(super) async fn exec(request: Request) -> Outcome<ExitCode> {
    let container = records::find(&request.container)?;
    let connection = backends::connect(&container.backend).await?;
    let (mut spec, mut output) = (ExecSpec::default(), Captured::default());
    spec.command = request.command;
    if request.awaits_input || has_input().await {
        spec.stdin = runtime::run_blocking(read_input).await?;
    }
    let status = connection.backend.exec(&container.name, &spec, &mut output).await;
    write(Stream::Stdout, &output.stdout)?;
    write(Stream::Stderr, &output.stderr)?;
    match status {
        Ok(code) => Ok(exit_code(code)),
        Err(failure) if matches!(failure.kind, FailureKind::NotRunning | FailureKind::NotFound) => {
            Err(Error::NotRunning { container: request.container }.into())
        }
        Err(failure) => Err(failure.into()),
    }
}

async fn has_input() -> bool {
    if io::stdin().is_terminal() {
        return false;
    }
    let (sender, has_come) = oneshot::channel();
    thread::spawn(move || sender.send(io::stdin().lock().fill_buf().is_ok()));
    let has_come = timeout(host::scale_timeout(INPUT_PATIENCE), has_come).await;
    if has_come.is_err() {
        host::say("no input has come, so the command gets none; `--stdin` waits for it");
    }
    matches!(has_come, Ok(Ok(true)))
}

fn read_input() -> io::Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input).map(|_| input)
}
