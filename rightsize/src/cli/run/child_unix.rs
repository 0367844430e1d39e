//! Running a command so that each signal for us reaches it, and only once.
//!
//! On a terminal it stays in our process group, so that it may read, and the shell's job control works.
//! Elsewhere it gets a group of its own, which a signal for ours then does not reach a second time.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, Stdio};
use std::thread;

use libc::siginfo_t;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

/// The signals that would end this process.
pub(super) struct Signals(mpsc::UnboundedReceiver<Caught>);

struct Caught {
    signal: Signal,
    /// Whether a key of the terminal has sent it, to each process of our group.
    is_typed: bool,
}

impl Signals {
    pub(super) fn catch() -> io::Result<Self> {
        let numbers = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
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

impl Caught {
    fn new(info: siginfo_t) -> Option<Self> {
        // Only Linux says whether a process has sent it, by a code of at most 0.
        let may_be_typed = !cfg!(target_os = "linux") || info.si_code > 0;
        let is_typed = may_be_typed && matches!(info.si_signo, SIGINT | SIGQUIT);
        Some(Self { signal: Signal::from_named_raw(info.si_signo)?, is_typed })
    }
}

pub(super) async fn run(command: &mut Command, mut signals: Signals) -> io::Result<ExitCode> {
    let has_terminal = File::open("/dev/tty").is_ok();
    if !has_terminal {
        command.process_group(0);
    }
    let mut child = command.spawn()?;
    let pid = child
        .id()
        .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        .expect("it has not been awaited");
    let guard = kill_with_us(&format!("{}{pid}", if has_terminal { "" } else { "-" }));
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            Some(Caught { signal, is_typed }) = signals.0.recv() => {
                // It may have ended just now.
                let _ = match (has_terminal, is_typed) {
                    (true, true) => Ok(()),
                    (true, false) => kill_process(pid, signal),
                    (false, _) => kill_process_group(pid, signal),
                };
            }
        }
    };
    if let Ok(mut guard) = guard {
        guard.kill().await?;
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// SIGKILL cannot be caught. This shell passes it on to `target` when its input ends with our process.
fn kill_with_us(target: &str) -> io::Result<Child> {
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", r#"read -r _; kill -s KILL -- "$0""#, target]).process_group(0);
    guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
