//! Whole test runs, seen from outside. Each test has cargo or nextest run some of
//! `projects/scenarios`, and looks at what that prints, notes and leaves behind.

#![cfg(target_os = "linux")]

mod application;
mod compose;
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
mod sweeps;
mod teardown;
mod timings;
mod tutorial;

use std::collections::BTreeSet;

/// How many values there are, and how many different ones.
fn census(values: &[String]) -> (usize, usize) {
    (values.len(), values.iter().collect::<BTreeSet<_>>().len())
}
