//! `cargo xtask test` runs the examples under `cargo test`. This adds the other runner.

use super::run::{AS_BUILT, cargo, succeed};
use crate::support::has_program;

#[test]
fn the_examples_pass_under_nextest() {
    if has_program("cargo-nextest") {
        let examples = "--filterset=package(quickstart) | package(shop)";
        succeed(cargo().args(["nextest", "run", examples]).args(AS_BUILT));
    }
}
