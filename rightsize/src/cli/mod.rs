//! The `rightsize` command. It lives in the library because it reads the library's records.

mod arguments;
mod backends;
mod checkpoints;
mod compose;
mod doctor;
mod exec;
mod images;
mod listing;
mod logs;
mod prune;
mod ps;
mod records;
mod run;

use std::env;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use rightsize_backends::Stream;

use self::arguments::Command;
use crate::BoxError;
use crate::context::context;
use crate::host::{check_cache, runtime, settings};

type Outcome<T = ()> = Result<T, BoxError>;

/// Like `println!`, but a closed pipe is an error and not a panic.
macro_rules! say {
    ($($text:tt)*) => {
        std::io::Write::write_all(&mut std::io::stdout(), (format!($($text)*) + "\n").as_bytes())
    };
}
use say;

/// Runs the command that this process's arguments give.
pub fn main() -> ExitCode {
    let command = match arguments::parse(env::args_os().skip(1).collect()) {
        Ok(command) => command,
        Err(mistake) => {
            eprintln!("error: {mistake}\nhint: `rightsize --help` lists commands and options");
            return ExitCode::from(2);
        }
    };
    match crate::block_on(runtime::run_to_completion(carry_out(command))) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn carry_out(command: Command) -> Outcome<ExitCode> {
    if !matches!(command, Command::Help | Command::Version | Command::ComposeConfig(_)) {
        settings().check()?;
        check_cache()?;
        context().candidate_drivers()?;
    }
    let outcome = match command {
        Command::Run(plan) => return run::run(plan).await,
        Command::Exec(request) => return exec::exec(request).await,
        Command::Help => Ok(io::stdout().write_all(arguments::HELP.as_bytes())?),
        Command::Version => Ok(say!("rightsize {}", env!("CARGO_PKG_VERSION"))?),
        Command::ComposeConfig(sources) => compose::print_config(&sources),
        Command::Doctor => doctor::examine().await,
        Command::Ps(format) => ps::list(format).await,
        Command::Logs { container, follow, tail } => logs::print(&container, follow, tail).await,
        Command::Prune { reused, keep_images } => prune::prune(reused, keep_images).await,
        Command::Load(file) => images::load(&file).await,
        Command::Pull(image) => images::pull(&image).await,
        Command::Unload(image) => images::unload(&image).await,
        Command::ListCheckpoints(format) => checkpoints::list(format).await,
        Command::RemoveCheckpoint(name) => checkpoints::remove(&name).await,
        Command::ExportCheckpoint { name, file } => checkpoints::export(&name, &file).await,
        Command::ImportCheckpoint(file) => checkpoints::import(&file).await,
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Passes on what a container has printed, to our stream of the same kind.
fn write(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    match stream {
        Stream::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Stream::Stderr => io::stderr().write_all(bytes),
    }
}

/// Another program's status as ours. One that does not fit must not pass for success.
fn exit_code(status: impl TryInto<u8>) -> ExitCode {
    status.try_into().map_or(ExitCode::FAILURE, ExitCode::from)
}

/// The reader has seen enough, as `head` does.
fn is_closed_pipe(error: &BoxError) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
