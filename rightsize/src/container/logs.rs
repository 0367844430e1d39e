//! Reading and following output.

use std::collections::VecDeque;
use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use rightsize_backends::{Chunks, Failure, LogRange};
use tokio::sync::mpsc;

use super::lines::{LineReader, text, without_colours};
use super::{Container, Instance};
use crate::Result;
use crate::host::runtime::{self, AbortOnDrop};
use crate::host::scale_timeout;

/// How many lines errors and reports show.
pub(super) const TAIL_LINES: usize = 50;
const TAIL_LINE_CHARS: usize = 2000;
/// A report must not hang with the backend.
const TAIL_TIMEOUT: Duration = Duration::from_secs(10);

const LOGS_LIMIT: usize = 16 << 20;
const CUT: &str =
    "[rightsize: earlier output is cut off, since `logs` gives only the last 16 MiB]\n";

impl Container {
    /// Its output so far, from both streams: at most the last 16 MiB, after a line that says so.
    ///
    /// On the native backend it has all that was written before the call. Elsewhere a line arrives a
    /// moment after it is written, so [wait](Self::wait_for) for one that you expect.
    ///
    /// On Kubernetes it has only what the node has not rotated away, by default 10 MiB at most.
    #[doc(alias = "stdout_to_vec", alias = "stderr_to_vec")]
    pub async fn logs(&self) -> Result<String> {
        let instance = Arc::clone(self.instance());
        instance.ensure_present()?;
        let logs = runtime::run_cancellable(async move {
            let mut lines = LineReader::new(instance.output(LogRange::All).await?);
            let (mut kept, mut is_cut) = (VecDeque::new(), false);
            while let Some(line) = lines.next().await? {
                // Repaired first, since that can treble its size.
                let line = String::from_utf8_lossy(&line);
                let excess = (kept.len() + line.len()).saturating_sub(LOGS_LIMIT - CUT.len());
                is_cut |= excess > 0;
                kept.drain(..excess.min(kept.len()));
                kept.extend(line.as_bytes());
            }
            if is_cut {
                // What is left of a line would pass for a whole one.
                let mut start = kept.iter().take(LOGS_LIMIT / 2);
                let torn = start.position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
                kept.drain(..torn);
                CUT.bytes().rev().for_each(|byte| kept.push_front(byte));
            }
            Ok(String::from_utf8_lossy(kept.make_contiguous()).into_owned())
        });
        logs.await.map_err(|failure| self.instance().failed("read the logs of", failure))
    }

    /// Its output line by line, from the first one until its workload exits.
    ///
    /// Each line comes once, and order holds within each stream. Memory stays bounded: a container
    /// that logs a gigabyte adds less than 64 MB to the test process. After a quick restart,
    /// the first lines of the next start may come before the end.
    ///
    /// ```no_run
    /// # async fn example(container: rightsize::Container) -> rightsize::Result<()> {
    /// let mut lines = container.follow_output().await?;
    /// while let Some(line) = lines.next_line().await? {
    ///     println!("{line}");
    /// }
    /// # Ok(()) }
    /// ```
    #[doc(alias = "stdout", alias = "stderr", alias = "with_log_consumer")]
    pub async fn follow_output(&self) -> Result<LogStream> {
        let instance = Arc::clone(self.instance());
        instance.ensure_present()?;
        let (sender, mut receiver) = mpsc::channel(16);
        let source = Arc::clone(&instance);
        let pump = runtime::spawn(async move {
            let mut chunks = stream::once(source.output(LogRange::Follow)).try_flatten().boxed();
            while let Some(chunk) = chunks.next().await
                && sender.send(chunk).await.is_ok()
            {}
        });
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
        let lines = std::sync::Mutex::new(LineReader::new(chunks.boxed()));
        Ok(LogStream { lines, instance, _pump: AbortOnDrop(pump.abort_handle()) })
    }
}

/// A container's output as it is written. Dropping it closes it.
pub struct LogStream {
    /// Never locked: it only makes the stream `Sync`.
    lines: std::sync::Mutex<LineReader>,
    instance: Arc<Instance>,
    _pump: AbortOnDrop,
}

impl LogStream {
    /// The next line without its line break, or `None` once the workload has exited.
    ///
    /// Invalid UTF-8 is replaced, and a line of over 4 MiB comes in pieces. Cancelling this loses
    /// nothing.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        match self.lines.get_mut().expect("it is never locked").next().await {
            Ok(line) => Ok(line.map(|line| text(&line).into_owned())),
            Err(_) if self.instance.is_stopped() => Ok(None),
            Err(failure) => Err(self.instance.failed("follow", failure)),
        }
    }
}

impl Debug for LogStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("LogStream").field(&self.instance.spec.name).finish()
    }
}

impl Instance {
    /// Runs on the I/O runtime.
    pub(super) async fn output(&self, range: LogRange) -> Result<Chunks, Failure> {
        self.backend().logs(&self.spec.name, range).await
    }

    pub(super) async fn tail(self: &Arc<Self>) -> Result<Vec<String>, Failure> {
        let push = |tail: &mut VecDeque<String>, line: &str| {
            if tail.len() == TAIL_LINES {
                tail.pop_front();
            }
            tail.push_back(shortened(line));
        };
        Ok(self.fold_last_lines(TAIL_LINES, VecDeque::new(), push).await?.into())
    }

    pub(super) async fn fold_last_lines<T: Send + 'static>(
        self: &Arc<Self>,
        count: usize,
        mut folded: T,
        push: fn(&mut T, &str),
    ) -> Result<T, Failure> {
        let instance = Arc::clone(self);
        ask_for_report(async move {
            let mut lines = LineReader::new(instance.output(LogRange::Tail(count)).await?);
            while let Some(line) = lines.next().await? {
                push(&mut folded, &text(&line));
            }
            Ok(folded)
        })
        .await
    }

    pub(super) async fn output_lengths(self: &Arc<Self>) -> Result<[u64; 2]> {
        let instance = Arc::clone(self);
        let lengths = runtime::run_cancellable(async move {
            let (mut chunks, mut lengths) = (instance.output(LogRange::All).await?, [0, 0]);
            while let Some((stream, bytes)) = chunks.try_next().await? {
                lengths[stream as usize] += bytes.len() as u64;
            }
            Ok(lengths)
        });
        lengths.await.map_err(|failure| self.failed("read the logs of", failure))
    }
}

/// Runs a call to the backend on the I/O runtime, for [`TAIL_TIMEOUT`] at most.
pub(super) async fn ask_for_report<T: Send + 'static>(
    call: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let answer = runtime::run_cancellable(async {
        tokio::time::timeout(scale_timeout(TAIL_TIMEOUT), call).await
    });
    answer.await.unwrap_or_else(|_| Err(Failure::other("the backend does not answer")))
}

/// A line as errors quote it.
pub(super) fn shortened(line: &str) -> String {
    let line = without_colours(line);
    match line.char_indices().nth(TAIL_LINE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
