use std::future::pending;
use std::io::{self, ErrorKind, PipeReader};
use std::os::fd::{AsFd, OwnedFd};

use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::Native;
use crate::drivers::native::supervisor::Request;
use crate::drivers::native::wire::Call;
use crate::host::supervised::calls::unanswered;
use crate::{Captured, ExecSpec, Result, Stream};

const BUFFER: usize = 64 << 10;

impl Native {
    /// The command gets our pipes, so its output never passes through the supervisor.
    pub(super) async fn run(&self, name: &str, spec: &ExecSpec, out: &mut Captured) -> Result<i32> {
        let directory = self.store.container(name)?;
        let ((their_in, stdin), (stdout, their_out), (stderr, their_err)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let request = Request::Exec(ExecSpec {
            command: spec.command.clone(),
            env: spec.env.clone(),
            user: spec.user.clone(),
            workdir: spec.workdir.clone(),
            stdin: Vec::new(),
            timeout: spec.timeout,
        });
        let call = Call::to(
            &directory,
            &request,
            &[their_in.as_fd(), their_out.as_fd(), their_err.as_fd()],
        );
        let call = call.map_err(|error| unanswered(&directory, &error))?;
        drop((their_in, their_out, their_err));

        let mut stdin = Sender::from_owned_fd(stdin.into())?;
        let feed = async move {
            // A command may exit without reading all of its input.
            let _ = stdin.write_all(&spec.stdin).await;
            drop(stdin);
            pending().await
        };
        let (mut stdout, mut stderr) =
            (Output::new(Stream::Stdout, stdout)?, Output::new(Stream::Stderr, stderr)?);
        let mut buffer = vec![0; BUFFER];
        let drain = async {
            loop {
                tokio::select! {
                    _ = stdout.pipe.readable(), if stdout.is_open => stdout.read(&mut buffer, out)?,
                    _ = stderr.pipe.readable(), if stderr.is_open => stderr.read(&mut buffer, out)?,
                    else => pending().await,
                }
                // A command that never stops writing must not hold up the runtime.
                tokio::task::coop::consume_budget().await;
            }
        };
        let code = tokio::select! {
            answer = call.answer() => answer.map_err(|error| unanswered(&directory, &error))?,
            failed = drain => failed,
            () = feed => unreachable!("it never ends"),
        }?;
        stdout.finish(out)?;
        stderr.finish(out)?;
        Ok(code)
    }
}

struct Output {
    stream: Stream,
    pipe: Receiver,
    is_open: bool,
}

impl Output {
    fn new(stream: Stream, pipe: PipeReader) -> io::Result<Self> {
        Ok(Self { stream, pipe: Receiver::from_owned_fd(OwnedFd::from(pipe))?, is_open: true })
    }

    fn read(&mut self, buffer: &mut [u8], out: &mut Captured) -> Result<()> {
        match self.pipe.try_read(buffer) {
            Ok(0) => self.is_open = false,
            Ok(read) => out.push(self.stream, &buffer[..read])?,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Takes what the command left in the pipe. What its background children write later is
    /// discarded, since a closed pipe would kill them.
    fn finish(mut self, out: &mut Captured) -> Result<()> {
        if !self.is_open {
            return Ok(());
        }
        let mut rest =
            vec![0; rustix::io::ioctl_fionread(&self.pipe).map_err(io::Error::from)? as usize];
        let read = rustix::io::read(&self.pipe, &mut rest[..]).map_err(io::Error::from)?;
        out.push(self.stream, &rest[..read])?;
        tokio::spawn(async move { tokio::io::copy(&mut self.pipe, &mut tokio::io::sink()).await });
        Ok(())
    }
}
