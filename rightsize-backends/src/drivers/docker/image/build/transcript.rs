//! Follows a build's events, so that a failure can show its step's output.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::protobuf::{fields, text};
use crate::{Failure, FailureKind, Result};

const KEPT_BYTES: usize = 64 << 10;
const SHOWN_LINES: usize = 100;

/// The classic builder lists its cached steps and then reads each, which another build may have moved.
const CACHE_RACE: &str = "unable to find image \"sha256:";

#[derive(Default)]
pub(super) struct Transcript {
    /// BuildKit runs steps at once, and tells them apart by digest. The others have one at a time.
    steps: HashMap<String, Step>,
    /// The key of the step to blame.
    suspect: String,
}

#[derive(Default)]
struct Step {
    name: String,
    output: String,
}

impl Transcript {
    /// Takes one line of the engine's answer, and fails if that is an error.
    pub(super) fn record(&mut self, line: &str, report: &dyn Fn(&str)) -> Result<()> {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        if let Some(output) = event["stream"].as_str() {
            self.record_stream(output, report);
        }
        if let Some(Ok(trace)) = event["aux"].as_str().map(|it| BASE64_STANDARD.decode(it)) {
            self.record_trace(&trace, report);
        }
        let complaints = [&event["errorDetail"]["message"], &event["error"], &event["message"]];
        complaints.into_iter().find_map(Value::as_str).map_or(Ok(()), |it| Err(self.failure(it)))
    }

    fn record_stream(&mut self, output: &str, report: &dyn Fn(&str)) {
        let step = self.steps.entry(String::new()).or_default();
        // The classic builder colours stderr.
        for line in output.replace("\x1b[91m", "").replace("\x1b[0m", "").split_inclusive('\n') {
            if is_heading(line) {
                *step = Step { name: line.trim().to_owned(), output: String::new() };
                report(&step.name);
            } else if ![" --->", "Removing intermediate"].iter().any(|it| line.starts_with(it)) {
                step.append(line);
            }
        }
    }

    /// A `moby.buildkit.v1.StatusResponse`.
    fn record_trace(&mut self, trace: &[u8], report: &dyn Fn(&str)) {
        for vertex in fields(trace, 1) {
            let [digest, name, error] = [1, 3, 7].map(|number| text(vertex, number));
            if !error.is_empty() && !error.contains("context canceled") {
                self.suspect.clone_from(&digest);
            }
            report(&name);
            self.steps.entry(digest).or_default().name = name;
        }
        for log in fields(trace, 3) {
            self.steps.entry(text(log, 1)).or_default().append(&text(log, 4));
        }
    }

    fn failure(&self, complaint: &str) -> Failure {
        let mut message = complaint.trim().to_owned();
        if let Some(step) = self.steps.get(&self.suspect).filter(|step| !step.name.is_empty()) {
            let lines: Vec<_> = step.output.trim_matches('\n').lines().collect();
            message += &format!("\nin {}", step.name);
            for line in &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
                message += &format!("\n  {line}");
            }
        }
        let is_race = complaint.starts_with(CACHE_RACE);
        Failure::new(if is_race { FailureKind::Transient } else { FailureKind::Other }, message)
    }
}

impl Step {
    fn append(&mut self, output: &str) {
        self.output += output;
        if self.output.len() > 2 * KEPT_BYTES {
            let cut =
                (self.output.len() - KEPT_BYTES..).find(|&it| self.output.is_char_boundary(it));
            self.output.drain(..cut.expect("the end is a boundary"));
        }
    }
}

/// Docker's `Step 2/5 : RUN …`, or Podman's `[1/2] STEP 2/5: RUN …`.
fn is_heading(line: &str) -> bool {
    let line = line.strip_prefix('[').and_then(|it| it.split_once("] ")).map_or(line, |it| it.1);
    let rest = line.strip_prefix("Step ").or(line.strip_prefix("STEP "));
    let count = rest.and_then(|rest| rest.split_once(':')?.0.trim_end().split_once('/'));
    count.is_some_and(|(index, total)| [index, total].iter().all(|it| it.parse::<u32>().is_ok()))
}
