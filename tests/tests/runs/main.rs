//! Whole test runs, seen from outside. Each test has cargo or nextest run some of `scenarios/`, and
//! looks at what that prints, notes and leaves behind.

#![cfg(target_os = "linux")]

mod consumers;
mod crowd;
mod dying;
mod examples;
mod failures;
mod leftovers;
mod lifecycle;
mod pull;
mod run;
mod settings;
mod sharing;
mod timings;

use std::collections::BTreeSet;

#[track_caller]
fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is missing from:\n{text}");
    }
}

#[track_caller]
fn assert_omits(text: &str, phrase: &str) {
    assert!(!text.contains(phrase), "`{phrase}` is in:\n{text}");
}

/// How many values there are, and how many different ones.
fn census(values: &[String]) -> (usize, usize) {
    (values.len(), values.iter().collect::<BTreeSet<_>>().len())
}
