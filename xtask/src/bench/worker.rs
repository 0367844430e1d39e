use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

/// A contender's process, which answers each job's name with numbers.
pub(super) struct Worker {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    pub(super) fn spawn(mut command: Command) -> Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        Ok(Self { process, answers })
    }

    pub(super) fn ask<const N: usize>(&mut self, job: &str) -> Result<[f64; N]> {
        writeln!(self.process.stdin.as_ref().expect("it is piped"), "{job}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        let numbers: Vec<f64> = answer.split_whitespace().flat_map(str::parse).collect();
        numbers.try_into().ok().with_context(|| format!("the worker failed at `{job}`"))
    }
}

impl Drop for Worker {
    /// Waiting closes its input, at which it removes its containers and ends.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
