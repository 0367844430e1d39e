//! Commands go straight to the agent. The supervisor only says what they inherit.

use std::path::Path;
use std::time::Instant;

use super::Microsandbox;
use crate::drivers::microsandbox::agent::{Agent, Command, Ending};
use crate::drivers::microsandbox::image::Image;
use crate::drivers::microsandbox::supervisor::{self, Request};
use crate::{Captured, ExecSpec, Result, Stream, host};

impl Microsandbox {
    pub(super) async fn run(
        &self,
        name: &str,
        spec: &ExecSpec,
        output: &mut Captured,
    ) -> Result<i32> {
        let image: Image = self.call(name, Request::Settings, &[]).await?;
        let ExecSpec { command, env, user, workdir, stdin, timeout } = spec.clone();
        let mut command = Command::new(name, &image.config, &command).expect("it is never empty");
        command.env.extend(env.iter().map(|(name, value)| format!("{name}={value}")));
        command.user = user.unwrap_or(command.user);
        command.cwd = workdir.unwrap_or(command.cwd);
        let (socket, deadline) =
            (self.home.agent_socket(name), timeout.map(|it| Instant::now() + it));
        let code;
        (code, *output) = host::blocking(move || run(&socket, &command, &stdin, deadline)).await?;
        Ok(code)
    }
}

fn run(
    socket: &Path,
    command: &Command,
    input: &[u8],
    deadline: Option<Instant>,
) -> Result<(i32, Captured)> {
    let mut output = Captured::default();
    let process = match Agent::connect(socket)?.spawn(command)? {
        Ok(process) => process,
        Err(refusal) => {
            output.push(Stream::Stderr, format!("{}\n", refusal.message).as_bytes())?;
            return Ok((refusal.code(), output));
        }
    };
    let id = process.id;
    let code = match process.finish(input, deadline, |stream, bytes| output.push(stream, bytes))? {
        Ending::Exited(code) => code,
        Ending::Killed => {
            let crash = supervisor::fatal_signal(&mut Agent::connect(socket)?, id);
            128 + crash.unwrap_or(libc::SIGKILL)
        }
    };
    Ok((code, output))
}
