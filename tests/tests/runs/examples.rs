//! `cargo xtask test` runs the examples under `cargo test`. This adds the other runner.

use rightsize_tests::has_program;

use crate::run::{cargo, succeed};

#[test]
fn the_examples_pass_under_nextest() {
    if has_program("cargo-nextest") {
        succeed(cargo().args(["nextest", "run", "--package=quickstart", "--package=shop"]));
    }
}
