//! Running a command on Windows, where Ctrl-C reaches each process of the console by itself.

use std::io;
use std::process::ExitCode;

use tokio::process::Command;
use tokio::signal::windows::{CtrlC, ctrl_c};

use crate::cli::exit_code;

pub(super) struct Signals(CtrlC);

impl Signals {
    pub(super) fn catch() -> io::Result<Self> {
        ctrl_c().map(Self)
    }

    pub(super) async fn any(&mut self) {
        self.0.recv().await;
    }
}

pub(super) async fn run(command: &mut Command, _signals: Signals) -> io::Result<ExitCode> {
    Ok(command.status().await?.code().map_or(ExitCode::FAILURE, exit_code))
}
