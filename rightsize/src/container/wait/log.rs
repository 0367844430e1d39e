//! Lines that match, in the output of the latest start.

use regex_lite::Regex;
use rightsize_backends::LogRange;

use crate::container::Instance;
use crate::container::lines::{LineReader, text};
use crate::{Error, Result};

pub(super) enum Pattern<'a> {
    /// Most patterns are plain text, and an unoptimised regex engine is slow.
    Text(&'a str),
    Regex(Regex),
}

impl<'a> Pattern<'a> {
    pub(super) fn new(pattern: &'a str) -> Result<Self> {
        if regex_lite::escape(pattern) == pattern {
            return Ok(Self::Text(pattern));
        }
        Regex::new(pattern).map(Self::Regex).map_err(|error| {
            let problem = format!("`{pattern}` is not a regular expression: {error}");
            Error::invalid(problem, r"put `\` before characters such as `(` and `[` to match them")
        })
    }

    fn matches(&self, line: &str) -> bool {
        match self {
            Self::Text(text) => line.contains(text),
            Self::Regex(regex) => regex.is_match(line),
        }
    }
}

/// Whether enough lines matched before the output ended. `progress` hears how far it has come.
pub(super) async fn follow(
    instance: &Instance,
    pattern: &str,
    times: usize,
    progress: impl Fn(String),
) -> Result<bool> {
    if times == 0 {
        return Ok(true);
    }
    let pattern = Pattern::new(pattern)?;
    let failed = |failure| instance.failed("follow", failure);
    let chunks = instance.output(LogRange::Follow).await.map_err(failed)?;
    let mut lines = LineReader::skipping(chunks, instance.readiness.earlier_output());
    let mut matched = 0;
    while let Some(line) = lines.next().await.map_err(failed)? {
        if pattern.matches(&text(&line)) {
            matched += 1;
            if matched == times {
                return Ok(true);
            }
            progress(format!("only {matched} did"));
        }
        // A flood is always ready, and must not starve the timeout or other containers.
        tokio::task::consume_budget().await;
    }
    Ok(false)
}
