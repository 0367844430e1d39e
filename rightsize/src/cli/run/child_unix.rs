//! Running a command so that each signal for us reaches it, and only once.
//!
//! On a terminal it stays in our process group, so that it may read, and the shell's job control works.
//! Elsewhere it gets another group, which a signal for ours then does not reach a second time.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, Stdio};
use std::thread;

use libc::siginfo_t;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use crate::cli::exit_code;

/// The signals that would end this process.
pub(super) struct Signals(mpsc::UnboundedReceiver<Caught>);

struct Caught {
    signal: Signal,
    /// Whether a key of the terminal has sent it, to each process of our group.
    is_typed: bool,
}

impl Signals {
    pub(super) fn catch() -> io::Result<Self> {
        let numbers = [SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
        let numbers = numbers.into_iter().chain((!is_under_nohup()).then_some(SIGHUP));
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(numbers)?;
        let (sender, receiver) = mpsc::unbounded_channel();
        thread::spawn(move || {
            signals.forever().filter_map(Caught::new).try_for_each(|it| sender.send(it))
        });
        Ok(Self(receiver))
    }

    pub(super) async fn any(&mut self) {
        self.0.recv().await;
    }
}

/// Whether SIGHUP is ignored, as far as Linux tells. A handler would undo that, for the command too.
fn is_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 << (SIGHUP - 1) != 0)
}

impl Caught {
    fn new(info: siginfo_t) -> Option<Self> {
        // Only Linux says whether a process has sent it, by a code of at most 0.
        let may_be_typed = !cfg!(target_os = "linux") || info.si_code > 0;
        let is_typed = may_be_typed && matches!(info.si_signo, SIGINT | SIGQUIT);
        Some(Self { signal: Signal::from_named_raw(info.si_signo)?, is_typed })
    }
}

pub(super) async fn run(command: &mut Command, mut signals: Signals) -> io::Result<ExitCode> {
    let mut guard = start_guard()?;
    let (group, has_terminal) = (pid_of(&guard), File::open("/dev/tty").is_ok());
    if !has_terminal {
        command.process_group(group.as_raw_pid());
    }
    let mut child = command.spawn()?;
    let pid = pid_of(&child);
    if has_terminal && let Some(input) = &mut guard.stdin {
        input.write_all(format!("{pid}\n").as_bytes()).await?;
    }
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            Some(Caught { signal, is_typed }) = signals.0.recv() => {
                // It may have ended just now.
                let _ = match (has_terminal, is_typed) {
                    (true, true) => Ok(()),
                    (true, false) => kill_process(pid, signal),
                    (false, _) => kill_process_group(group, signal),
                };
            }
        }
    };
    // The command may have ended it together with its group.
    let _ = guard.kill().await;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, exit_code))
}

/// SIGKILL cannot be caught. This shell passes it on when its input ends with our process: to the process
/// that its input has named, or else to the new group that it leads.
fn start_guard() -> io::Result<Child> {
    let script =
        r#"trap '' HUP INT QUIT TERM USR1 USR2; read -r pid; read -r _; kill -s KILL "${pid:-0}""#;
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", script]).process_group(0);
    guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

fn pid_of(child: &Child) -> Pid {
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    pid.expect("it has not been awaited")
}
