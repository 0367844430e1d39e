use std::future::pending;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::RwLock;

use super::body::assignments;
use super::logs;
use crate::drivers::docker::Docker;
use crate::{Captured, ExecSpec, Failure, FailureKind, Result, host};

/// The engine cannot kill an exec, so one with a timeout carries a mark by which a shell finds it
/// and its children.
const MARK: &str = "RIGHTSIZE_EXEC";
const KILL_MARKED: &str = r#"for process in /proc/[0-9]*; do
  case $(cat "$process/environ") in *"$0"*) kill -9 "${process#/proc/}"; esac
done"#;

const NOT_RUNNING: [&str; 2] = ["in a paused container", "in a stopped container"];

/// Shared by the commands that have no process yet. A pause that catches the engine making one
/// freezes it too, and then nothing can unpause or remove the container.
static LAUNCHING: RwLock<()> = RwLock::const_new(());

/// Most commands have ended by then, and cost no further call.
const LAUNCH_CHECK: Duration = Duration::from_millis(250);

impl Docker {
    pub(crate) async fn pause(&self, name: &str) -> Result<()> {
        let _none_launching = LAUNCHING.write().await;
        self.api.pause_container(name).await?;
        self.pauses.fetch_add(1, Relaxed);
        Ok(())
    }

    pub(crate) async fn run(&self, name: &str, spec: &ExecSpec, out: &mut Captured) -> Result<i32> {
        let Some(timeout) = spec.timeout else { return self.run_to_end(name, spec, out).await };
        let mark = host::random_hex(16);
        let mut marked = spec.clone();
        marked.env.insert(MARK.to_owned(), mark.clone());
        if let Ok(result) = tokio::time::timeout(timeout, self.run_to_end(name, &marked, out)).await
        {
            return result;
        }
        let kill = ExecSpec {
            command: ["sh", "-c", KILL_MARKED, &format!("{MARK}={mark}")].map(String::from).into(),
            user: spec.user.clone(),
            ..ExecSpec::default()
        };
        // An image without a shell keeps the process until the container goes.
        let _ = self.run_to_end(name, &kill, &mut Captured::default()).await;
        Err(Failure::new(FailureKind::TimedOut, format!("still running after {timeout:?}")))
    }

    async fn run_to_end(&self, name: &str, spec: &ExecSpec, out: &mut Captured) -> Result<i32> {
        let config = ExecConfig {
            cmd: Some(command_of(spec, self.transport.can_half_close())),
            env: Some(assignments(&spec.env)),
            user: spec.user.clone(),
            working_dir: spec.workdir.clone(),
            attach_stdin: Some(!spec.stdin.is_empty()),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let launching = LAUNCHING.read().await;
        let id = self.api.create_exec(name, config).await?.id;
        let StartExecResults::Attached { mut output, mut input } =
            self.api.start_exec(&id, None).await?
        else {
            unreachable!("an exec is attached unless asked otherwise")
        };
        let feed = async {
            // A command may exit without reading all of its input.
            if !spec.stdin.is_empty() && input.write_all(&spec.stdin).await.is_ok() {
                let _ = input.shutdown().await;
            }
            pending().await
        };
        let drain = async {
            loop {
                match output.try_next().await {
                    Ok(Some(frame)) => {
                        let (stream, bytes) = logs::chunk(frame);
                        out.push(stream, &bytes)?;
                    }
                    Ok(None) => return Ok(()),
                    Err(bollard::errors::Error::IOError { err })
                        if err.kind() == std::io::ErrorKind::ConnectionReset =>
                    {
                        return Ok(());
                    }
                    Err(error) => return Err(Failure::from(error)),
                }
            }
        };
        let launch = async {
            self.until_launched(&id).await;
            drop(launching);
            pending().await
        };
        tokio::select! { () = feed => {}, () = launch => {}, result = drain => result? }
        let Some(code) = self.exit_code(&id).await? else {
            // A pause or an end has come between the engine's two checks.
            let reason = std::mem::take(&mut out.stdout);
            return Err(Failure::new(
                FailureKind::NotRunning,
                String::from_utf8_lossy(&reason).trim(),
            ));
        };
        // The engine reports a command that cannot start on stdout.
        if matches!(code, 126 | 127) && out.stdout.starts_with(b"OCI runtime exec failed") {
            let reason = std::mem::take(&mut out.stdout);
            // The runtime has met a pause or an end that came after the engine's own check.
            let text = String::from_utf8_lossy(&reason);
            if NOT_RUNNING.iter().any(|words| text.contains(words)) {
                return Err(Failure::new(FailureKind::NotRunning, text.trim()));
            }
            out.stderr = reason;
        }
        Ok(code)
    }

    async fn until_launched(&self, id: &str) {
        loop {
            tokio::time::sleep(LAUNCH_CHECK).await;
            if !self.api.inspect_exec(id).await.is_ok_and(|exec| exec.pid == Some(0)) {
                return;
            }
        }
    }

    /// The streams can close before the command ends, and the engine has no call to wait for it.
    /// `None` if the engine has never run the command.
    async fn exit_code(&self, id: &str) -> Result<Option<i32>> {
        let mut pause = Duration::from_millis(1);
        loop {
            let exec = self.api.inspect_exec(id).await?;
            if exec.running == Some(false) {
                return Ok(exec.exit_code.map(|code| code as i32));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }
}

/// A Windows named pipe cannot end a command's input, so there the guest ends it by its length.
fn command_of(spec: &ExecSpec, can_half_close: bool) -> Vec<String> {
    if can_half_close || spec.stdin.is_empty() {
        return spec.command.clone();
    }
    let launcher = ["sh", "-c", r#"head -c "$0" | "$@""#, &spec.stdin.len().to_string()];
    [&launcher.map(String::from)[..], &spec.command].concat()
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn input_ends_on_a_connection_that_stays_open() {
        let command = ["sh", "-c", "cat; exit 3"].map(String::from).into();
        let spec = ExecSpec { command, stdin: b"a\0b".to_vec(), ..ExecSpec::default() };
        assert_eq!(command_of(&spec, true), spec.command);

        let words = command_of(&spec, false);
        let mut guest = Command::new(&words[0]);
        guest.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut guest = guest.spawn().unwrap();
        let mut still_open = guest.stdin.take().unwrap();
        still_open.write_all(&spec.stdin).unwrap();
        let output = guest.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stdout), (Some(3), spec.stdin));
    }
}
