//! The last lines of `cargo xtask test`.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::Result;

#[derive(Default)]
pub(super) struct Summary {
    lines: Vec<String>,
    pub(super) passes_run: usize,
    pub(super) passes_failed: usize,
    pub(super) passes_skipped: usize,
    tests_skipped: usize,
}

impl Summary {
    /// `skip_log` has a line `test: reason` for each time that a test has skipped itself.
    pub(super) fn add(&mut self, pass: &str, outcome: Result<()>, time: Duration, skip_log: &str) {
        let skips: BTreeSet<_> =
            skip_log.lines().filter_map(|line| line.split_once(": ")).collect();
        let skipped_tests = skips.iter().map(|(test, _)| test).collect::<BTreeSet<_>>().len();
        self.passes_run += 1;
        self.passes_failed += usize::from(outcome.is_err());
        self.tests_skipped += skipped_tests;
        let verdict = if outcome.is_ok() { "passed " } else { "FAILED " };
        let cause = outcome.err().map(|error| format!(": {error:#}")).unwrap_or_default();
        self.lines.push(format!(
            "{verdict} {pass} in {} s, {skipped_tests} skipped{cause}",
            time.as_secs()
        ));
        self.lines.extend(
            skips.iter().map(|(test, reason)| format!("          skipped {test}: {reason}")),
        );
    }

    pub(super) fn add_skipped_pass(&mut self, pass: &str, reason: &str) {
        self.passes_skipped += 1;
        self.lines.push(format!("SKIPPED {pass}: {reason}"));
    }
}

impl Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lines, passes_run, passes_failed, passes_skipped, tests_skipped } = self;
        lines.iter().try_for_each(|line| writeln!(formatter, "{line}"))?;
        write!(
            formatter,
            "passes: {passes_run} run, {passes_failed} failed, {passes_skipped} skipped; \
             tests that skipped themselves: {tests_skipped}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_skips_itself_is_named_and_counted_once() {
        let mut summary = Summary::default();
        let log = "b::two: no `x`\na::one: for Docker\nb::two: no `x`\n";
        summary.add("native", Ok(()), Duration::from_secs(3), log);
        summary.add("docker", Err(anyhow::anyhow!("tests failed")), Duration::ZERO, "");
        summary.add_skipped_pass("podman", "it needs root");
        let expected = "\
passed  native in 3 s, 2 skipped
          skipped a::one: for Docker
          skipped b::two: no `x`
FAILED  docker in 0 s, 0 skipped: tests failed
SKIPPED podman: it needs root
passes: 2 run, 1 failed, 1 skipped; tests that skipped themselves: 2";
        assert_eq!(summary.to_string(), expected);
    }
}
